"""Small inputs that the tests make themselves."""

import csv
import io
from pathlib import Path

import numpy as np
import torch
from PIL import Image

from impasto_dataset.build.stage import build
from impasto_dataset.settings import DatasetSettings
from impasto_training.engine.batches import Batch, Batches
from impasto_training.recipes import make_recipe, parse_settings
from impasto_training.storage.saving import save_model

TINY_NETWORK = {"z_dim": 8, "w_dim": 16, "projection_layers": 0, "channel_base": 128, "channel_max": 16}
STEERING = {"mismatch_weight": 1, "adherence_weight": 2, "variety_weight": 6}
TINY_LOGO = {"z_dim": 8, "width": 8, "critic_steps": 2, "generator_steps": 2}


def noise(seed, size=32):
    """Return a square of random RGB pixels."""
    return np.random.default_rng(seed).integers(256, size=(size, size, 3), dtype=np.uint8)


def encoded(image, kind="PNG", **options):
    """Return the bytes of a picture file that holds a PIL image or an array."""
    if not isinstance(image, Image.Image):
        image = Image.fromarray(image)
    file = io.BytesIO()
    image.save(file, kind, **options)
    return file.getvalue()


def write_pictures(folder, names):
    """Write a PNG under each name, of which number i holds `noise(i)`, and return the folder."""
    for seed, name in enumerate(names):
        path = Path(folder, name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(encoded(noise(seed)))
    return Path(folder)


def write_csv(path, rows):
    """Write rows as a CSV file and return its path."""
    with Path(path).open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows(rows)
    return Path(path)


def build_dataset(out="dataset", **settings):
    """Build a 32 px dataset from the folder `images`, keeping every value, unless `settings` say otherwise."""
    defaults = {"images": "images", "resolution": 32, "min_support": 1}
    return build(DatasetSettings(**defaults | settings), Path(out))


def build_gallery(folder):
    """Build a dataset of 24 pictures with six fields. The style decides the colour: Red, Blue, or the rare Green."""
    channels = {"Red": 0, "Green": 1, "Blue": 2}
    metadata = [["painting", "style", "painter", "genre", "tags"]]
    votes = [["painting", "emotion", "utterance"]]
    (folder / "images").mkdir()

    for index in range(24):
        name = f"p{index:02d}"
        style = "Green" if index == 0 else ("Blue", "Red")[index % 2]
        pixels = noise(index) // 8
        pixels[..., channels[style]] += 200
        (folder / "images" / f"{name}.png").write_bytes(encoded(pixels))

        painter = "A" if index < 12 else "B"
        genre = ("x", "y", "z")[index % 3]
        tags = ("", "tree", "tree,sky,Big-Boat")[index % 3]
        metadata.append([name, style, painter, genre, tags])
        for emotion in ("awe", "awe", "fear", "awe")[: index % 5]:
            votes.append([name, emotion, f"it is {emotion}"])

    return build_dataset(
        folder / "dataset",
        images=folder / "images",
        metadata=write_csv(folder / "m.csv", metadata),
        artemis=write_csv(folder / "a.csv", votes),
        min_support=2,
    )


def tiny_settings(**settings):
    """Return settings for a few steps of a tiny network. The recipe is one that needs no pretrained network."""
    return parse_settings({"recipe": "stylegan2-ada", "kimg": 0.04, "batch": 4, "network": TINY_NETWORK} | settings)


def fit_model(dataset, folder, steps=500, **changes):
    """Write a model that draws the mean picture of each condition, and whose z tilts the light.

    It is fitted by regression: a short adversarial run ends differently on each processor.
    """
    cpu = torch.device("cpu")
    settings = tiny_settings(**{"batch": 16, "masking": {"p": 0.4}, "precision": "float32"} | changes)
    gan = make_recipe(settings, dataset, cpu)
    generator = gan.generator
    batches = Batches(dataset, dataset.schema, settings, cpu)
    optimizer = torch.optim.Adam(generator.parameters(), lr=0.05)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, steps)
    for step in range(steps):
        drawn = batches.at(step)
        batch = Batch(drawn.pixels[0], drawn.c[0], drawn.fake_c[0], torch.Generator().manual_seed(step))
        z = generator.prior.sample(len(batch.c), batch.rng)
        tilt = z[:, :1, None, None] * torch.linspace(-1, 1, 32)
        target = 0.8 * batch.real() + 0.1 * tilt
        images = generator.synthesize(generator.map(z, batch.c))
        (images - target).square().mean().backward()
        optimizer.step()
        optimizer.zero_grad()
        schedule.step()
    save_model(folder, generator, gan.discriminator, settings, dataset, steps * settings.batch)

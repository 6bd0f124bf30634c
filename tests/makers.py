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
from impasto_training.recipes.stylegan import StyleGanAda
from impasto_training.settings import TrainSettings
from impasto_training.storage.models import save_model

TINY_NETWORK = {"z_dim": 8, "w_dim": 16, "projection_layers": 0, "channel_base": 128, "channel_max": 16}
STEERING = {"mismatch_weight": 1, "adherence_weight": 2, "variety_weight": 6}
TINY_LOGO = {"z_dim": 8, "width": 8, "critic_steps": 2, "generator_steps": 2}


def noise(seed, size=32):
    return np.random.default_rng(seed).integers(256, size=(size, size, 3), dtype=np.uint8)


def encoded(image, kind="PNG", **options):
    file = io.BytesIO()
    (image if isinstance(image, Image.Image) else Image.fromarray(image)).save(file, kind, **options)
    return file.getvalue()


def write_pictures(folder, names):
    """Picture number i is noise(i)."""
    for seed, name in enumerate(names):
        path = Path(folder, name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(encoded(noise(seed)))
    return Path(folder)


def write_csv(path, rows):
    with Path(path).open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows(rows)
    return Path(path)


def build_dataset(out="dataset", **settings):
    defaults = {"images": "images", "resolution": 32, "min_support": 1}
    return build(DatasetSettings(**defaults | settings), Path(out))


def build_gallery(folder):
    """24 pictures with all six fields. The style decides the colour: Red, Blue, or the rare Green."""
    metadata, votes = (
        [["painting", "style", "painter", "genre", "tags"]],
        [["painting", "emotion", "utterance"]],
    )
    (folder / "images").mkdir()
    for i in range(24):
        style, channel = ("Green", 1) if i == 0 else ("Red", 0) if i % 2 else ("Blue", 2)
        pixels = noise(i) // 8
        pixels[..., channel] += 200
        (folder / "images" / f"p{i:02d}.png").write_bytes(encoded(pixels))
        metadata.append([f"p{i:02d}", style, "AB"[i // 12], "xyz"[i % 3], ["", "tree", "tree,sky,Big-Boat"][i % 3]])
        votes += [[f"p{i:02d}", e, f"it is {e}"] for e in ["awe", "awe", "fear", "awe"][: i % 5]]
    tables = {
        "metadata": write_csv(folder / "m.csv", metadata),
        "artemis": write_csv(folder / "a.csv", votes),
    }
    return build_dataset(folder / "dataset", images=folder / "images", min_support=2, **tables)


def tiny_settings(**settings):
    return TrainSettings(**{"kimg": 0.04, "batch": 4, "network": TINY_NETWORK} | settings)


def fit_model(dataset, folder):
    """A model that knows each style's colour, and whose z tilts the light.

    It is fitted by regression: a short adversarial run ends differently on each processor.
    """
    settings, cpu = tiny_settings(batch=16, masking={"p": 0.4}), torch.device("cpu")
    gan = StyleGanAda(settings, dataset.schema, 32, cpu, torch.float32)
    generator, batches = gan.generator, Batches(dataset, dataset.schema, settings, cpu)
    optimizer, steps = torch.optim.Adam(generator.parameters(), 0.05), 500
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, steps)
    for step in range(steps):
        drawn = batches.at(step)
        batch = Batch(drawn.pixels[0], drawn.c[0], drawn.fake_c[0], torch.Generator().manual_seed(step))
        z = generator.prior.sample(len(batch.c), batch.rng)
        target = 0.8 * batch.real() + 0.1 * z[:, :1, None, None] * torch.linspace(-1, 1, 32)
        (generator.synthesize(generator.map(z, batch.c)) - target).square().mean().backward()
        optimizer.step()
        optimizer.zero_grad()
        schedule.step()
    save_model(folder, generator, gan.discriminator, settings, dataset, steps * settings.batch)

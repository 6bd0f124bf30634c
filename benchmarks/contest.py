"""The paper's settings against the `folder` preset, at equal wall-clock time, on held-out paintings.

    python benchmarks/contest.py PAINTINGS WORK ENTRY SEED [--seconds 600] [--resolution 32] [--part choose]
    python benchmarks/contest.py PAINTINGS WORK

PAINTINGS holds images.tar, metadata.csv and artemis.csv. The first form trains and judges one entry, and the second
prints the table of all so far. Settings are chosen on the part `choose`; `report` is for the final figures alone.
The judge is DINOv2, a transformer, whereas training knows only a ResNet.
"""

import argparse
import copy
import json
import os
import tarfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import torch

from impasto.project.params import parse_params, preset_text
from impasto_dataset.build.stage import build
from impasto_dataset.conditions import ConditionTable
from impasto_dataset.dataset import Dataset
from impasto_dataset.settings import DatasetSettings
from impasto_evaluation.metrics import copies, distances
from impasto_evaluation.metrics.features import Extractor
from impasto_evaluation.metrics.probes import fit_probes
from impasto_evaluation.settings import CopySettings, FeatureSettings
from impasto_training.engine.batches import Batches
from impasto_training.engine.loop import Loop
from impasto_training.generator import sample
from impasto_training.hardware import choose_device, keep_freed_memory
from impasto_training.pretrained.lpips import Lpips
from impasto_training.recipes import make_recipe
from impasto_training.recipes.base import GanSettings
from impasto_training.recipes.stylegan import StyleGanSettings
from impasto_training.storage.model_files import MODEL
from impasto_training.storage.saving import save_model

ENTRIES = {"paper": StyleGanSettings(texts="one"), "folder": parse_params(preset_text("folder")).training("main")}
HELD_OUT, REPEATS, WILDCARDS, SEARCHED = 750, 2, 375, 100
MOMENTS = (0.25, 0.5, 1.0)


def part(paintings: Path, name: str, resolution: int) -> Dataset:
    """A minimum support of 70 among 3,523 paintings stands for 100 among 5,023."""
    if not Path(f"{name}{resolution}").exists():
        with tarfile.open(paintings / "images.tar") as tar:
            files = sorted((info for info in tar if info.isfile()), key=lambda info: info.name)
            shares = np.split(np.random.default_rng(0).permutation(len(files)), [HELD_OUT, 2 * HELD_OUT])
            tar.extractall(name, [files[i] for i in shares[("choose", "report", "train").index(name)]], filter="data")
        tables = {"metadata": paintings / "metadata.csv", "artemis": paintings / "artemis.csv"}
        build(
            DatasetSettings(images=name, resolution=resolution, min_support=70, **tables), Path(f"{name}{resolution}")
        )
    return Dataset(f"{name}{resolution}")


def train(settings: GanSettings, data: Dataset, seconds: float, device: torch.device, out: Path) -> tuple[list, float]:
    """The averaged generator at each moment, and the kimg at the last."""
    gan = make_recipe(settings, data, device)
    gan.prepare(data)
    loop, step, generators = Loop(gan, Batches(data, data.schema, settings, device)), 0, []
    start = time.perf_counter()
    for moment in MOMENTS:
        while time.perf_counter() - start < moment * seconds:
            loop.step(step)
            step += 1
        generators.append(copy.deepcopy(gan.average))
    with MODEL.claim(out):
        save_model(out, gan.average, gan.discriminator, settings, data, step * settings.batch)
    return generators, step * settings.batch / 1000


def judge(generators: list, data: Dataset, held: Dataset, device: torch.device) -> dict[str, float]:
    """Samples take the held-out paintings' conditions. The probes are fitted on the training part."""
    extract, rng = Extractor(FeatureSettings(), device), np.random.default_rng(0)
    trained_on, real, items = extract.of_dataset(data), extract.of_dataset(held), np.tile(np.arange(HELD_OUT), REPEATS)
    asked = ConditionTable(held, data.schema).draw_fields(items, rng)
    c = torch.from_numpy(data.schema.join({name: drawn.vectors for name, drawn in asked.items()}, len(items)))

    def draw(generator, c):
        pixels = sample(generator, generator.prior.sample(len(c), torch.Generator().manual_seed(0)), c)
        return pixels, extract(len(c), pixels.__getitem__, "Generated")

    found = {
        f"KID at {at:.0%}": distances.kid(real, draw(each, c[:HELD_OUT])[1], rng)
        for at, each in zip(MOMENTS, generators[:-1], strict=False)
    }
    pixels, fake = draw(generators[-1], c)
    found["KID"] = distances.kid(real, fake[:HELD_OUT], rng)
    found["KID of wildcards"] = distances.kid(real, draw(generators[-1], 0 * c[:WILDCARDS])[1], rng)
    found["Recall"] = distances.precision_and_recall(real, fake, HELD_OUT, rng)[1].value
    near = copies.nearest(pixels[:SEARCHED], fake[:SEARCHED], data, trained_on, Lpips(device), device).distances[:, 0]
    found["Near copies"] = float((near < CopySettings().threshold).mean())
    probes = fit_probes(trained_on, ConditionTable(data, data.schema), 50, rng)
    for field in ("genre", "painter"):
        found[field], found[f"{field}, real"] = (
            probes[field].score(each, asked[field]).value for each in (fake, real[items])
        )
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    for name in ("paintings", "work"):
        parser.add_argument(name, type=lambda path: Path(path).absolute())
    parser.add_argument("entry", nargs="?", choices=ENTRIES)
    parser.add_argument("seed", nargs="?", type=int, default=0)
    parser.add_argument("--seconds", type=float, default=600)
    parser.add_argument("--resolution", type=int, default=32)
    parser.add_argument("--part", choices=("choose", "report"), default="choose")
    given = parser.parse_args()
    given.work.mkdir(exist_ok=True)
    os.chdir(given.work)
    if given.entry:
        keep_freed_memory()
        data, held = (part(given.paintings, name, given.resolution) for name in ("train", given.part))
        settings, device = ENTRIES[given.entry].model_copy(update={"seed": given.seed}), choose_device()
        name = f"{given.part}-{given.resolution}px-{given.seconds:g}s-{given.entry}-{given.seed}"
        generators, kimg = train(settings, data, given.seconds, device, Path("models", name))
        Path(f"{name}.json").write_text(json.dumps({"kimg": kimg} | judge(generators, data, held, device)))
    print(
        pd.DataFrame({path.stem: json.loads(path.read_bytes()) for path in sorted(Path().glob("*s-*.json"))})
        .round(3)
        .to_string()
    )


if __name__ == "__main__":
    main()

"""Trains variants of the recipes for equal times, and judges them on pictures that they have not seen.

    python benchmarks/contest.py DATASET WORK default tuned-stylegan2 --seeds 0 1 --minutes 5 20 60 --mirror

DATASET is a built dataset, and the variants are entries of contest.yaml. Each trial stores a model at every moment
under WORK, and goes on from the last of them when it is run again. The table and the curves cover all trials in WORK.

The dataset is split into three parts. Models learn from `train`. Settings are chosen by their scores on `choose`, and
`--part report` is for the final figures alone.
"""

import argparse
import json
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from contest_judge import Judge
from contest_report import draw_curves, read_scores, summary_table
from ruamel.yaml import YAML

from impasto_core.files import write_json
from impasto_dataset.dataset import Dataset
from impasto_training.engine.batches import Batches
from impasto_training.engine.loop import Loop
from impasto_training.hardware import choose_device, keep_freed_memory
from impasto_training.recipes import make_recipe, parse_settings
from impasto_training.recipes.base import Gan, GanSettings
from impasto_training.storage.checkpoints import checkpoint_paths, read_checkpoint, write_checkpoint
from impasto_training.storage.model_files import MODEL, read_card
from impasto_training.storage.models import load_model
from impasto_training.storage.saving import save_model
from impasto_training.storage.starting.warm_starts import EarlierWeights, with_sizes_for

SPLIT_SEED = 2027
HELD_OUT_SHARE = 0.15


@dataclass(frozen=True)
class Moment:
    """A point at which a trial is scored: after `amount` minutes of training, or after `amount` kimg."""

    amount: float
    unit: str

    def __str__(self) -> str:
        return f"{self.amount:g}-{self.unit}"


def split(dataset: Dataset, most_pictures: int | None) -> dict[str, Dataset]:
    """Return the three parts by name. `most_pictures` limits the training part, and leaves the others as they are."""
    by_path = np.argsort(dataset.items["path"].to_pylist())
    shuffled = by_path[np.random.default_rng(SPLIT_SEED).permutation(len(dataset))]
    held_out = int(round(HELD_OUT_SHARE * len(dataset), -1))
    choose, report, train = np.split(shuffled, [held_out, 2 * held_out])
    members = {"choose": choose, "report": report, "train": train[:most_pictures]}
    return {name: dataset.select(np.isin(np.arange(len(dataset)), items)) for name, items in members.items()}


def clock_seconds(device: torch.device) -> float:
    """Read the clock of a trial. A CPU counts the time of its one core, so other work on the machine adds none."""
    if device.type == "cpu":
        return time.process_time()
    torch.accelerator.synchronize(device)
    return time.perf_counter()


class Trial:
    """One variant with one seed, in a folder of its own."""

    def __init__(self, folder: Path, settings: GanSettings, dataset: Dataset, device: torch.device) -> None:
        self.folder = folder
        self.dataset = dataset
        self.recipe = starting_recipe(settings, dataset, device)
        self.steps = 0
        self.seconds = 0.0
        self._resume()
        self.loop = Loop(self.recipe, Batches(dataset, self.recipe.schema, self.recipe.settings, device))

    def _resume(self) -> None:
        paths = checkpoint_paths(self.folder)
        if paths:
            self.steps = max(paths)
            checkpoint = read_checkpoint(self.steps, paths[self.steps])
            self.recipe.load_checkpoint_tensors(checkpoint.tensors)
            self.seconds = checkpoint.notes["seconds"]

    def progress(self) -> dict[str, float]:
        """Return how far the trial has come, in each unit that a moment can have."""
        return {"minutes": self.seconds / 60, "kimg": self.steps * self.recipe.images_per_step / 1000}

    def train_until(self, moment: Moment) -> None:
        """Train up to a moment, and store the model and a checkpoint."""
        if self.progress()[moment.unit] >= moment.amount:
            raise SystemExit(f"{self.folder} is already past {moment}. Give later moments, or another work folder.")
        began = clock_seconds(self.recipe.device) - self.seconds
        while self.progress()[moment.unit] < moment.amount:
            self.loop.step(self.steps)
            self.steps += 1
            self.seconds = clock_seconds(self.recipe.device) - began

        recipe = self.recipe
        model_folder = self.folder / str(moment) / "model"
        with MODEL.claim(model_folder):
            images_seen = self.steps * recipe.images_per_step
            save_model(model_folder, recipe.average, recipe.discriminator, recipe.settings, self.dataset, images_seen)
        write_checkpoint(self.folder, self.steps, recipe.checkpoint_tensors(), {"seconds": self.seconds})
        write_json(self.folder / str(moment) / "progress.json", self.progress())


def starting_recipe(settings: GanSettings, dataset: Dataset, device: torch.device) -> Gan:
    """Build a recipe with random weights, or with those of the model that `start_from` names."""
    if settings.start_from is None:
        recipe = make_recipe(settings, dataset, device)
    else:
        source = Path(settings.start_from)
        card = read_card(source)
        recipe = make_recipe(with_sizes_for(settings, card, dataset.resolution), dataset, device)
        EarlierWeights.of_model(source, card, is_continued=False).copy_into(recipe)
    recipe.prepare(dataset)
    return recipe


def run_trial(folder: Path, settings: GanSettings, moments: list[Moment], judge: Judge, part: str) -> None:
    """Train and score whichever of a trial's moments are still missing."""
    trial = None
    for moment in moments:
        results = folder / str(moment)
        if not (results / "progress.json").exists():
            trial = trial or Trial(folder, settings, judge.training, judge.device)
            trial.train_until(moment)
        if not (results / f"{part}.json").exists():
            scores, sheet = judge(load_model(results / "model", judge.device).generator)
            sheet.save(results / f"{part}.png")
            write_json(results / f"{part}.json", scores)
            print(results, json.dumps(scores), flush=True)


def parse_arguments() -> argparse.Namespace:
    """Read the command line."""
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("dataset", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("variants", nargs="*")
    parser.add_argument("--variants-file", type=Path, default=Path(__file__).with_name("contest.yaml"))
    parser.add_argument("--seeds", type=int, nargs="+", default=[0])
    parser.add_argument("--minutes", type=float, nargs="+", default=[5, 20, 60])
    parser.add_argument("--kimg", type=float, nargs="+", help="score after these kimg, in place of --minutes")
    parser.add_argument("--part", choices=("choose", "report"), default="choose")
    parser.add_argument("--field", default="genre", help="the field that the one-field requests give")
    parser.add_argument("--pictures", type=int, help="train on only this many")
    parser.add_argument("--mirror", action="store_true", help="let every variant mirror the pictures")
    return parser.parse_args()


def main() -> None:
    """Run the trials that the command line names, and report on all trials so far."""
    arguments = parse_arguments()
    torch.set_num_threads(1)
    keep_freed_memory()
    variants = YAML(typ="safe").load(arguments.variants_file)
    unit = "kimg" if arguments.kimg else "minutes"
    moments = [Moment(amount, unit) for amount in sorted(arguments.kimg or arguments.minutes)]
    parts = split(Dataset(arguments.dataset), arguments.pictures)
    judge = Judge(parts["train"], parts[arguments.part], arguments.field, choose_device())

    for seed in arguments.seeds:
        for name in arguments.variants:
            settings = parse_settings(variants[name] | {"seed": seed, "mirror": arguments.mirror})
            run_trial(arguments.work / name / f"seed-{seed}", settings, moments, judge, arguments.part)

    scores = read_scores(arguments.work, arguments.part)
    print(summary_table(scores))
    print("Real pictures of the training part score", json.dumps(judge.real_scores()))
    draw_curves(scores, arguments.field, arguments.work / f"{arguments.part}.png")


if __name__ == "__main__":
    main()

"""Times iWGAN-LC's training beside its literal form, which appends the label planes to every convolution's input.

    python benchmarks/label_planes.py [BATCH]

The networks are 32 px, of width 128, with 128 clusters. The literal form is timed both on our operators and in plain
PyTorch.
"""

import argparse
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, chdir, contextmanager
from dataclasses import dataclass
from unittest.mock import patch

import torch

from impasto.bench.timing import interleaved
from impasto.bench.workloads import random_dataset
from impasto_dataset.dataset import Dataset
from impasto_dataset.fields import Category
from impasto_dataset.schema import Schema
from impasto_training.engine.batches import Batches
from impasto_training.engine.loop import Loop
from impasto_training.hardware import choose_device, choose_dtype, keep_freed_memory
from impasto_training.models.labelled import LabelledConv
from impasto_training.ops import reference_path
from impasto_training.recipes.logos import Iwgan, IwganSettings

RESOLUTION = 32
ROUNDS = 3
SCHEMA = Schema(fields=(Category(name="class", values=tuple(str(cluster) for cluster in range(128))),))
USUAL_FORWARD = LabelledConv.forward


def literal_forward(conv: LabelledConv, x: torch.Tensor, c: torch.Tensor) -> torch.Tensor:
    """Stand in for `LabelledConv.forward`, and really append the planes if the layer has labels."""
    return USUAL_FORWARD(conv, x, c) if conv.label_weight is None else conv.literally(x, c)


@dataclass(frozen=True)
class Variant:
    """One way to compute the same training step."""

    appends_planes: bool
    uses_kernels: bool

    @contextmanager
    def active(self) -> Iterator[None]:
        """Compute in this way during the block."""
        with ExitStack() as stack:
            if self.appends_planes:
                stack.enter_context(patch.object(LabelledConv, "forward", literal_forward))
            if not self.uses_kernels:
                stack.enter_context(reference_path())
            yield


VARIANTS = {
    "without planes": Variant(appends_planes=False, uses_kernels=True),
    "literal": Variant(appends_planes=True, uses_kernels=True),
    "literal, plain": Variant(appends_planes=True, uses_kernels=False),
}


def make_step(variant: Variant, dataset: Dataset, batch: int, device: torch.device) -> Callable[[], None]:
    """Return a function that takes one training step. It has run once already, so nothing is left to compile."""
    settings = IwganSettings(recipe="iwgan-lc", batch=batch).resolve(RESOLUTION, len(dataset))
    recipe = Iwgan(settings, SCHEMA, RESOLUTION, device, choose_dtype("auto", device))
    with variant.active():
        loop = Loop(recipe, Batches(dataset, SCHEMA, settings, device))

    def step() -> None:
        with variant.active():
            loop.step(0)

    step()
    return step


def main() -> None:
    """Time the variants in turns, and print each one's time beside ours."""
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("batch", type=int, nargs="?", default=64)
    batch = parser.parse_args().batch

    keep_freed_memory()
    device = choose_device()
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        dataset = random_dataset(RESOLUTION)
        steps = {name: make_step(variant, dataset, batch, device) for name, variant in VARIANTS.items()}
        seconds_of = interleaved(steps, device, ROUNDS)
    for name, seconds in seconds_of.items():
        print(f"{name:16}{seconds:8.3f} s a step  {seconds / seconds_of['without planes']:.2f}x")


if __name__ == "__main__":
    main()

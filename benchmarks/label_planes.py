"""Times iWGAN-LC's training beside the literal form, which appends the label planes to every convolution's input.

    python benchmarks/label_planes.py [BATCH]

32 px, width 128, 128 clusters. The literal form is timed on our operators too, and in plain PyTorch.
"""

import sys
import tempfile
from contextlib import ExitStack, chdir
from functools import partial
from unittest.mock import patch

from impasto.bench.timing import interleaved
from impasto.bench.workloads import random_dataset
from impasto_dataset.schema import Category, Schema
from impasto_training.engine.batches import Batches
from impasto_training.engine.loop import Loop
from impasto_training.hardware import choose_device, choose_dtype, keep_freed_memory
from impasto_training.models.labelled import LabelledConv
from impasto_training.ops import reference_path
from impasto_training.recipes.logos import Iwgan, IwganSettings

SCHEMA = Schema(fields=(Category(name="class", values=tuple(map(str, range(128)))),))
FORWARD = LabelledConv.forward


def literally(conv, x, c):
    return FORWARD(conv, x, c) if conv.label_weight is None else conv.literally(x, c)


def within(name, work, *arguments):
    with ExitStack() as stack:
        if "literal" in name:
            stack.enter_context(patch.object(LabelledConv, "forward", literally))
        if "plain" in name:
            stack.enter_context(reference_path())
        return work(*arguments)


def main() -> None:
    keep_freed_memory()
    device, settings = choose_device(), IwganSettings(recipe="iwgan-lc", batch=int(sys.argv[1]) if sys.argv[1:] else 64)
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        dataset, works = random_dataset(32), {}
        for name in ("without planes", "literal", "literal, plain"):
            recipe = Iwgan(settings.resolve(32, len(dataset)), SCHEMA, 32, device, choose_dtype("auto", device))
            loop = within(name, Loop, recipe, Batches(dataset, SCHEMA, settings, device))
            works[name] = partial(within, name, loop.step, 0)
            works[name]()
        found = interleaved(works, device, 3)
    for name, seconds in found.items():
        print(f"{name:16}{seconds:8.3f} s a step  {seconds / found['without planes']:.2f}x")


if __name__ == "__main__":
    main()

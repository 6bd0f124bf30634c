"""Exporting a generator as an ONNX graph."""

import logging
import warnings
from importlib.util import find_spec
from pathlib import Path

import torch
from torch import Tensor, nn

from impasto.model import Model
from impasto_core.errors import ImpastoError
from impasto_core.outputs import OutputKind
from impasto_training.generator import Generator

ONNX_FILE = OutputKind("ONNX graph")


class _MapAndSynthesize(nn.Module):
    """A generator's two halves as one `forward`, which is what the exporter traces."""

    def __init__(self, generator: Generator) -> None:
        super().__init__()
        self.generator = generator

    def forward(self, z: Tensor, c: Tensor | None = None) -> Tensor:
        if c is None:
            c = z[:, :0]  # A model without fields takes condition vectors of no width.
        return self.generator.synthesize(self.generator.map(z, c))


def export_onnx(model: Model, out: Path) -> None:
    """Write a graph from `z`, and `c` if the model has fields, to the untruncated `image`, for any batch size."""
    if not find_spec("onnxscript"):
        raise ImpastoError("Writing ONNX needs onnxscript. Install Impasto with its extra `onnx`.")
    ONNX_FILE.check(out)
    if model.generator.device.type != "cpu" or model.generator.dtype != torch.float32:
        model = Model(model.path, "cpu")

    # The examples have two rows, because the exporter would fix a batch size of one.
    examples = {"z": model.generator.prior.for_seeds([0, 1])}
    if model.schema.fields:
        examples["c"] = model.space.typical(count=2, seed=0)

    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with torch.no_grad(), warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(
            _MapAndSynthesize(model.generator).eval(),
            tuple(examples.values()),
            input_names=list(examples),
            output_names=["image"],
            dynamic_shapes=[{0: "batch"}] * len(examples),
            verbose=False,
        )
    assert program is not None
    program.model.metadata_props["impasto"] = model.card.model_dump_json(by_alias=True)
    with ONNX_FILE.write(out) as partial:
        program.save(partial, external_data=False)

"""A generator as an ONNX graph."""

import logging
import warnings
from importlib.util import find_spec
from pathlib import Path

import torch
from torch import Tensor, nn

from impasto.model import Model
from impasto_core.errors import ImpastoError
from impasto_core.files import staged


class _Graph(nn.Module):
    def __init__(self, model: Model) -> None:
        super().__init__()
        self.generator = model.generator

    def forward(self, z: Tensor, c: Tensor | None = None) -> Tensor:
        return self.generator.synthesize(self.generator.map(z, z[:, :0] if c is None else c))


def export_onnx(model: Model, out: Path) -> None:
    """From `z`, and `c` if the model has fields, to the untruncated `image`, for any batch size."""
    if not find_spec("onnxscript"):
        raise ImpastoError("Writing ONNX needs onnxscript. Install Impasto with its extra `onnx`.")
    if out.exists():
        raise ImpastoError(f"{out} already exists. Delete it, or choose another name.")
    model = (
        model
        if model.generator.device.type == "cpu" and model.generator.dtype == torch.float32
        else Model(model.path, "cpu")
    )
    inputs = {"z": model.generator.prior.for_seeds([0, 1]).to(model.generator.device)}
    if model.schema.fields:
        inputs["c"] = model.typical(2, 0)
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with torch.no_grad(), warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(
            _Graph(model).eval(),
            tuple(inputs.values()),
            input_names=list(inputs),
            output_names=["image"],
            dynamic_shapes=[{0: "batch"}] * len(inputs),
            verbose=False,
        )
    assert program
    program.model.metadata_props["impasto"] = model.card.model_dump_json(by_alias=True)
    with staged(out) as partial:
        program.save(partial, external_data=False)

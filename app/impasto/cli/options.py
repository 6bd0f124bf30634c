"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

ModelFolder = Annotated[Path, Argument(help="A model's folder, or a Hugging Face repository.")]
Out = Annotated[Path, Option(help="The folder to write.")]
Device = Annotated[str | None, Option(help="cpu, cuda, cuda:1, mps and so on. Default: a GPU if there is one.")]
Devices = Annotated[int | None, Option(help="How many GPUs, or processes on a CPU, share the work.")]
Condition = Annotated[
    list[str] | None,
    Option("--condition", "-c", help="As in style=Baroque:70,Rococo:30. A field left out is a wildcard."),
]
Psi = Annotated[float, Option(help="Truncation: 0 is the typical picture, 1 is none.")]
DatasetFolder = Annotated[Path, Option("--dataset", help="A built dataset.")]
DATASET = Path("data/dataset")


def reports_of(model: Path) -> Path:
    return Path("reports", model.resolve().name)

"""The arguments, options and default paths that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from impasto_dataset.settings import SubfolderReading

DEFAULT_DATASET = Path("data/dataset")

OutFolder = Annotated[Path, Option(help="The folder to write.")]
ModelFolder = Annotated[Path, Argument(help="A model's folder, or a Hugging Face repository.")]
DatasetFolder = Annotated[Path, Option("--dataset", help="A built dataset.")]

Images = Annotated[
    Path | None,
    Option(help="A crawl; a folder, tar, zip, Parquet or HDF5 of pictures; or hf://datasets/OWNER/NAME."),
]
Tables = Annotated[
    list[Path] | None,
    Option("--metadata", help="A table of labels (CSV, Excel, JSON or Parquet), or a folder of them. Repeat for more."),
]
Key = Annotated[str | None, Option(help="The column that names the pictures. Default: the one whose cells do.")]
Subfolders = Annotated[
    SubfolderReading | None,
    Option(help="What the names of subfolders mean. Default: splits and classes, as they look."),
]
Artemis = Annotated[Path | None, Option(help="ArtEmis annotations, as CSV.")]

Device = Annotated[str | None, Option(help="cpu, cuda, cuda:1, mps and so on. Default: a GPU if there is one.")]
Devices = Annotated[int | None, Option(help="How many GPUs, or processes on a CPU, share the work.")]

Condition = Annotated[
    list[str] | None,
    Option("--condition", "-c", help="As in style=Baroque:70,Rococo:30. A field left out is a wildcard."),
]
Psi = Annotated[float, Option(help="Truncation: 0 is the typical picture, 1 is none.")]
Cutoff = Annotated[int | None, Option(help="Truncate only this many of the first layers.")]
Aspect = Annotated[
    str | None, Option(help="Width to height, as in 3:2, if the model has learnt shapes. Default: what suits the rest.")
]
Size = Annotated[
    str | None, Option(help="Each picture's longer side in pixels, or a box that it fits in, as in 1920x1080.")
]
Upscaler = Annotated[Path | None, Option(help="A super-resolution network, as .safetensors, to enlarge pictures with.")]

"""From a model's name, as a user types it, to the folder that holds the model.

| Name | Model |
|---|---|
| `models/main` | The one in this folder |
| `models/main@3fa9c1d2`, or `3fa9c1d2` | The one whose fingerprint begins so, among those that the project keeps |
| `models/main@400`, `@latest`, `@best` | A snapshot of its run: the one at 400 kimg, the newest, or the best |
| `network.pkl` | NVIDIA's, which is converted into a cache |
| `owner/name` | The one in this Hugging Face repository, unless there is a folder `owner` |
"""

import re
from pathlib import Path

from impasto_core.errors import ImpastoError
from impasto_core.files import content_digest
from impasto_core.pretrained import first_line
from impasto_core.state import cached
from impasto_training.storage.history import kept_models, name_of
from impasto_training.storage.importing import convert
from impasto_training.storage.model_files import MODEL, read_card
from impasto_training.storage.runs import current_run, earlier_runs
from impasto_training.storage.snapshots import Snapshots

# At least eight digits tell a fingerprint from a number of kimg.
FINGERPRINT = re.compile(r"[0-9a-f]{8,16}")
REPOSITORY = re.compile(r"\w[\w.-]*/\w[\w.-]*")


def locate_model(name: Path) -> Path:
    """Return the folder of the model with this name. A name that fits no other form is returned as a folder."""
    if name.suffix.lower() == ".pkl" and not name.is_dir():
        return _convert_once(name)
    if name.exists():
        return name
    base, version = split_version(name)
    if version is not None:
        return _locate_version(base, version)
    if FINGERPRINT.fullmatch(name.as_posix()):
        return _locate_fingerprint(name.as_posix())
    if is_repository(name):
        return _download(name.as_posix())
    return name


def is_repository(name: Path) -> bool:
    """Tell whether a name stands for a Hugging Face repository. A mistyped local path must not reach the Hub."""
    return bool(REPOSITORY.fullmatch(name.as_posix())) and name.parts[0] != "models" and not name.parent.exists()


def split_version(name: Path) -> tuple[Path, str | None]:
    """Split `models/main@400` into the model's own folder and the version. A name without a version gives None."""
    base, _, version = name.name.rpartition("@")
    if not base or name.exists():
        return name, None
    return name.with_name(base), version


def find_model(fingerprint: str) -> Path | None:
    """Return the folder of the model whose fingerprint is or begins with this, or None if the project has none."""
    folders = [model.folder for model in kept_models()]
    folders += [header.parent for header in sorted(Path("models").glob(f"*/{MODEL.header}"))]
    folders += [folder for run in earlier_runs() for folder in Snapshots(run.folder).model_folders()]
    return next((folder for folder in folders if _has_fingerprint(folder, fingerprint)), None)


def _has_fingerprint(folder: Path, fingerprint: str) -> bool:
    try:
        return read_card(folder).fingerprint.startswith(fingerprint)
    except ImpastoError:
        return False


def _locate_version(base: Path, version: str) -> Path:
    if FINGERPRINT.fullmatch(version):
        return _locate_fingerprint(version, base)
    run = current_run(base, name_of(base))
    if run is not None:
        return Snapshots(run).locate(str(base), version)
    if version == "latest" and MODEL.holds(base):
        return base
    raise ImpastoError(f"{base} has no snapshot '{version}', because this project's .impasto/ holds no run of it.")


def _locate_fingerprint(fingerprint: str, base: Path | None = None) -> Path:
    folder = find_model(fingerprint)
    if folder is not None:
        return folder
    if base is not None and _has_fingerprint(base, fingerprint):
        return base
    raise ImpastoError(f"This project keeps no model with the fingerprint {fingerprint}. `impasto models` lists them.")


def _convert_once(pickle: Path) -> Path:
    if not pickle.exists():
        raise ImpastoError(f"There is no file {pickle}. Give a StyleGAN2-ADA PyTorch .pkl, or a model's folder.")
    return cached("imports", f"{content_digest(pickle)}-{MODEL.version}", lambda folder: convert(pickle, folder))


def _download(repository: str) -> Path:
    from huggingface_hub import snapshot_download

    try:
        return Path(snapshot_download(repository, allow_patterns=[MODEL.header, *MODEL.entries]))
    except (OSError, ValueError) as error:
        raise ImpastoError(
            f"{repository} is no folder, and could not be had from Hugging Face: {first_line(error)}."
        ) from None

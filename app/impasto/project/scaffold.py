"""`impasto init`: writing a DVC project, without harm to anything that its folder already holds."""

import io
import logging
import os
import re
import subprocess
from pathlib import Path

from ruamel.yaml import YAML

from impasto.project.params import PARAMS, Preset, parse_sections, preset_text
from impasto.project.pipeline import PIPELINE, pipeline_outputs
from impasto.project.tailoring import tailor
from impasto.project.templates import render, render_pipeline, render_workflow
from impasto_core.errors import ImpastoError
from impasto_core.outputs import OutputKind, check_apart, check_parents, has_mark
from impasto_dataset.readers.hub import hub_address
from impasto_dataset.settings import DatasetSettings

log = logging.getLogger("impasto")

ACCEPTED_INPUTS: dict[Preset, set[str]] = {
    "folder": {"images", "metadata", "artemis"},
    "paper": {"images", "metadata", "artemis"},
    "logos": {"images", "sites"},
    "sample": set(),
}
IGNORED = {
    ".gitignore": [
        "/.impasto/",
        "/data/",
        "/models/",
        "/reports/*/training/",
        "/reports/*/live/plots/",
        "/reports/*/tensorboard/",
        "/reports/*/evaluation/",
        "/reviews/*/pictures/",
        "/dvc_plots/",
        ".earlier/",
        ".partial-*",
    ],
    ".dvcignore": ["__pycache__", ".partial-*", ".earlier", "/reviews/*/pictures"],
}
# `init` never replaces a file.
PROJECT_FILE = OutputKind("project file")

# The paths that `init` was given, by the name of their flag. Only `metadata` may have several.
InputPaths = dict[str, list[Path]]


def init_project(
    folder: Path, preset: Preset, inputs: InputPaths, clusters: int | None = None, key: str | None = None
) -> None:
    """Write a project to `folder`. Nothing is written unless every check passes.

    `inputs` may give the dataset's `images`, `metadata` and `artemis`, and the `sites` to crawl. With `clusters`, the
    pipeline gets a stage that labels the pictures by clustering. `key` is the column that names the pictures.
    """
    _check_arguments(folder, preset, inputs)
    repository = _git_root(folder) or folder
    settings = _path_settings(preset, inputs, folder, repository)
    params_text = _params_text(preset, settings, _collection(inputs, key), clusters)
    params = parse_sections(params_text)
    pipeline = render_pipeline(preset, params, has_own_images="images" in inputs)
    for output in pipeline_outputs(pipeline, params.models):
        _check_output(folder / output, inputs)

    _start_repositories(folder)
    workflow = _write_workflow(folder, repository)
    if not any(path.stem.lower() == "readme" for path in folder.iterdir()):
        name = folder.resolve().name
        model = next(iter(params.models))
        readme = render("README.md", name=name, preset=preset, model=model, inputs=settings, workflow=workflow.name)
        _write_new(folder / "README.md", readme)
    _write_new(folder / PIPELINE, pipeline)
    _write_new(folder / PARAMS, params_text)


def _each_path(inputs: InputPaths) -> list[tuple[str, Path]]:
    return [(name, path) for name, paths in inputs.items() for path in paths]


def _collection(inputs: InputPaths, key: str | None) -> DatasetSettings | None:
    """Return the settings with which the user's own pictures can be read from here, if there are any."""
    if "images" not in inputs:
        return None
    (images,) = inputs["images"]
    (artemis,) = inputs.get("artemis", [None])
    return DatasetSettings(images=images, metadata=tuple(inputs.get("metadata", ())), artemis=artemis, key=key)


def _check_arguments(folder: Path, preset: Preset, inputs: InputPaths) -> None:
    check_parents(folder / "reviews" / ".gitkeep")
    for file in (PARAMS, PIPELINE):
        if (folder / file).exists():
            raise ImpastoError(f"{folder} already has a {file}. Choose another folder.")
    for name, path in _each_path(inputs):
        if name not in ACCEPTED_INPUTS[preset]:
            suitable = "logos" if name == "sites" else "folder"
            raise ImpastoError(f"The preset '{preset}' takes no --{name}. Use --preset {suitable}.")
        if not path.exists() and not (name == "images" and hub_address(path)):
            raise ImpastoError(f"There is nothing at {path}. Check --{name}.")
    if "images" in inputs and "sites" in inputs:
        raise ImpastoError("Give --images or --sites, not both.")


def _check_output(output: Path, inputs: InputPaths) -> None:
    """Refuse an output of the pipeline that overlaps an input, or that is a folder of the user's.

    DVC manages an output as a whole: `dvc checkout` would delete the user's files in it, and `dvc push` upload them.
    """
    check_apart(output, [path for _, path in _each_path(inputs)])
    check_parents(output)
    for name, path in _each_path(inputs):
        if output.resolve().is_relative_to(path.resolve()):
            raise ImpastoError(
                f"The pipeline would write {output} inside --{name} {path}, which DVC does not allow. "
                "Put the project beside that folder, or move the pictures into a subfolder and give that."
            )
    # Reports and metrics are small, and each is guarded by the stage that writes it.
    if output.parent.name in ("data", "models") and _holds_foreign_work(output):
        raise ImpastoError(
            f"The pipeline would write {output}, which exists and is not Impasto's. "
            "Move it away, or choose another folder for the project."
        )


def _holds_foreign_work(output: Path) -> bool:
    """Tell whether there is something at `output`, other than a folder that one of Impasto's commands stored."""
    if not output.is_dir():
        return output.exists()
    is_header = has_mark('"format": "impasto-')
    return any(output.iterdir()) and not any(is_header(path) for path in output.glob("*.json") if path.is_file())


def _path_settings(preset: Preset, inputs: InputPaths, folder: Path, repository: Path) -> dict[str, str | list[str]]:
    """Return the inputs as params.yaml will name them, under keys such as `dataset.images`."""
    settings: dict[str, str | list[str]] = {}
    for name, paths in inputs.items():
        section = "crawl" if name == "sites" else "dataset"
        portable = [_portable_path(path, folder, repository) for path in paths]
        settings[f"{section}.{name}"] = portable if len(portable) > 1 else portable[0]
    if preset == "paper" and "artemis" in inputs:
        settings["crawl.artemis"] = settings["dataset.artemis"]
    return settings


def _portable_path(path: Path, folder: Path, repository: Path) -> str:
    """Return the form of `path` that stays right in a clone of the project, wherever the clone is.

    A path within the repository is relative to the project, even if it is a link that leads out. Any other is
    absolute: neither a clone nor the copy in which DVC runs a queued experiment lies beside it. A dataset on
    Hugging Face is fixed to its current revision, because DVC cannot see it change.
    """
    if address := hub_address(path):
        return str(address.pinned())
    for place in (path.parent.resolve() / path.name, path.resolve()):
        if ".." not in place.parts and place.is_relative_to(repository.resolve()):
            return Path(os.path.relpath(place, folder.resolve())).as_posix()
    return path.resolve().as_posix()


def _params_text(
    preset: Preset, settings: dict[str, str | list[str]], collection: DatasetSettings | None, clusters: int | None
) -> str:
    """Return the preset's params.yaml, with its comments, for these inputs."""
    yaml = YAML()
    yaml.width = 4096
    # By default, None would be written as an empty value.
    yaml.representer.add_representer(
        type(None), lambda representer, _: representer.represent_scalar("tag:yaml.org,2002:null", "null")
    )
    values = yaml.load(preset_text(preset))
    for key, value in settings.items():
        section, name = key.split(".")
        values[section][name] = value
    tailor(values, preset, collection, clusters)
    text = io.StringIO()
    yaml.dump(values, text)
    return text.getvalue()


def _git(folder: Path, *arguments: str) -> str | None:
    """Return what a git command prints in `folder`, or None if it fails."""
    result = subprocess.run(["git", "-C", folder, *arguments], capture_output=True)
    return os.fsdecode(result.stdout).strip() if result.returncode == 0 else None


def _git_root(folder: Path) -> Path | None:
    """Return the root of the git repository in which `folder` lies, or will lie once it is created."""
    place = folder.resolve()
    nearest_existing = next(path for path in (place, *place.parents) if path.exists())
    root = _git(nearest_existing, "rev-parse", "--show-toplevel")
    return Path(root) if root else None


def _start_repositories(folder: Path) -> None:
    """Make `folder` a git and DVC project unless it is one, with Impasto's outputs ignored and no analytics."""
    from dvc.repo import Repo

    logging.getLogger("dvc").setLevel(logging.WARNING)  # Its advice on what to do next does not apply here.
    (folder / "reviews").mkdir(parents=True, exist_ok=True)
    (folder / "reviews" / ".gitkeep").touch()
    if _git_root(folder) is None:
        branch = _git(folder, "config", "init.defaultBranch") or "main"
        subprocess.run(["git", "init", "--quiet", f"--initial-branch={branch}", folder], check=True)
    ignore_outputs(folder)
    if not (folder / ".dvc").exists():
        Repo.init(str(folder), subdir=not (folder / ".git").exists()).close()
    with Repo(str(folder)) as repo, repo.config.edit() as config:
        config["core"]["analytics"] = False


def ignore_outputs(folder: Path) -> None:
    """Add to a project's .gitignore and .dvcignore whichever of Impasto's patterns they lack."""
    for name, patterns in IGNORED.items():
        _append_missing_lines(folder / name, patterns)


def _append_missing_lines(path: Path, lines: list[str]) -> None:
    present = path.read_bytes() if path.exists() else b""
    with path.open("a", encoding="utf-8") as file:
        if present and not present.endswith(b"\n"):
            file.write("\n")
        file.writelines(f"{line}\n" for line in lines if line.encode() not in present.splitlines())


def _write_workflow(folder: Path, repository: Path) -> Path:
    """Write the metrics workflow at the repository's root, the only place where GitHub looks, and return its path."""
    project = folder.resolve().relative_to(repository.resolve())
    name = re.sub(r"\W+", "-", "-".join(["impasto", *project.parts]))
    path = repository / ".github" / "workflows" / f"{name}.yml"
    if path.exists():
        log.warning(f"{path} exists, so it was left as it is.")
    else:
        _write_new(path, render_workflow(project))
        if project.parts:
            log.info(f"Wrote the project's GitHub workflow to {path}.")
    return path


def _write_new(path: Path, text: str) -> None:
    with PROJECT_FILE.write(path) as partial:
        partial.write_text(text, "utf-8")

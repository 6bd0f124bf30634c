"""A DVC project: writing one, keeping its pipeline complete, and pruning its state."""

import logging
import shutil
import subprocess
from pathlib import Path

from jinja2 import StrictUndefined, Template
from ruamel.yaml import YAML

from impasto.project.params import PARAMS, PRESETS, Params, Preset, parse_params, preset_text
from impasto_core.errors import ImpastoError
from impasto_core.files import staged
from impasto_core.state import CACHES, RESUMABLE, STATE, exclusive

INPUTS = {
    "folder": {"images", "metadata", "artemis"},
    "paper": {"artemis"},
    "logos": {"images", "sites"},
    "sample": set(),
}
IGNORED = {
    ".gitignore": [
        "/.impasto/",
        "/data/",
        "/models/",
        "/reports/*/training/",
        "/reports/*/evaluation/",
        "/reviews/*/pictures/",
        "/dvc_plots/",
    ],
    ".dvcignore": ["__pycache__", ".partial-*", "/reviews/*/pictures"],
}


def render_pipeline(preset: Preset, params: Params, checkout: bool = False) -> str:
    """dvc.yaml. It has no optional dependencies, so it names just the inputs that `params` has."""
    source = (PRESETS / "dvc.yaml.jinja").read_text("utf-8")
    template = Template(source, undefined=StrictUndefined, trim_blocks=True, keep_trailing_newline=True)
    logos = "favicons" if params.crawl.sites else "brands" if params.dataset.images == Path("data/crawl") else None
    crawl = {"sample": "sample", "paper": "wikiart", "logos": logos}.get(preset)
    is_clustered = "cluster" in params.model_fields_set
    return template.render(preset=preset, params=params, checkout=checkout, crawl=crawl, is_clustered=is_clustered)


def init_project(folder: Path, preset: Preset, inputs: dict[str, Path], clusters: int | None = None) -> None:
    """Write a project. `inputs` may give the `images`, `metadata` and `artemis` of the dataset, and `sites`."""
    from dvc.repo import Repo

    if taken := [name for name in ("params.yaml", "dvc.yaml") if (folder / name).exists()]:
        raise ImpastoError(f"{folder} already has a {taken[0]}. Choose another folder.")
    if unusable := inputs.keys() - INPUTS[preset]:
        other = "logos" if min(unusable) == "sites" else "folder"
        raise ImpastoError(f"The preset '{preset}' takes no --{min(unusable)}. Use --preset {other}.")
    if {"images", "sites"} <= inputs.keys():
        raise ImpastoError("Give --images or --sites, not both.")
    yaml = YAML()
    values = yaml.load(preset_text(preset))
    for name, path in inputs.items():
        if not path.exists():
            raise ImpastoError(f"There is nothing at {path}. Check --{name}.")
        inside = path.resolve().is_relative_to(folder.resolve())
        values["crawl" if name == "sites" else "dataset"][name] = (
            path.resolve().relative_to(folder.resolve()) if inside else path.resolve()
        ).as_posix()
    if clusters:
        values.setdefault("cluster", {})["clusters"] = clusters
    if preset == "paper":
        values["crawl"]["artemis"] = values["dataset"]["artemis"]
    (folder / "reviews").mkdir(parents=True, exist_ok=True)
    (folder / "reviews" / ".gitkeep").touch()
    in_git = subprocess.run(["git", "-C", folder, "rev-parse"], capture_output=True).returncode == 0
    if not in_git:
        subprocess.run(["git", "init", "--quiet", folder], check=True)
    for name, patterns in IGNORED.items():
        with (folder / name).open("a") as file:
            file.write("\n" * bool(file.tell()) + "\n".join(patterns) + "\n")
    is_new = not (folder / ".dvc").exists()
    with (
        Repo.init(str(folder), subdir=not (folder / ".git").exists()) if is_new else Repo(str(folder)) as repo,
        repo.config.edit() as config,
    ):
        config["core"]["analytics"] = False
    yaml.representer.add_representer(type(None), lambda r, _: r.represent_scalar("tag:yaml.org,2002:null", "null"))
    yaml.width = 4096
    yaml.dump(values, folder / PARAMS)
    (folder / "dvc.yaml").write_text(render_pipeline(preset, parse_params((folder / PARAMS).read_bytes())), "utf-8")


def track_tables(params: Params) -> None:
    """Add to dvc.yaml any table that was named after `init`; DVC would not notice edits to it otherwise."""
    yaml, path = YAML(), Path("dvc.yaml")
    yaml.indent(sequence=4, offset=2)
    yaml.width = 4096
    pipeline = yaml.load(path)
    dependencies = pipeline["stages"]["dataset"].setdefault("deps", [])
    tables = {"${dataset.metadata}": params.dataset.metadata, "${dataset.artemis}": params.dataset.artemis}
    if new := [key for key, table in tables.items() if table and not {key, str(table)} & set(dependencies)]:
        dependencies.extend(new)
        with staged(path) as partial:
            yaml.dump(pipeline, partial)
        logging.getLogger("impasto").info(f"Added {' and '.join(new)} to the dataset stage's deps in dvc.yaml.")


def prune(resumable: bool) -> int:
    """Delete the caches, and if asked the state of crawls and training runs. Returns the bytes deleted."""
    freed = 0
    for kind in CACHES + (RESUMABLE if resumable else ()):
        for entry in sorted((STATE / kind).glob("*")):
            if entry.name.endswith(".lock"):
                continue
            freed += sum(file.stat().st_size for file in (entry, *entry.rglob("*")) if file.is_file())
            if kind in RESUMABLE:
                with exclusive(kind, entry.name):
                    shutil.rmtree(entry)
            elif entry.is_dir():
                shutil.rmtree(entry)
            else:
                entry.unlink()
    return freed

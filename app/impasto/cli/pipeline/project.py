"""The commands that create and maintain a project: `init`, `upgrade` and `prune`."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from impasto.cli.options import Artemis, Images, Metadata
from impasto.project.params import Preset

app = typer.Typer()


@app.command()
def init(
    folder: Annotated[Path, Argument(help="Where to write the project.")],
    preset: Annotated[Preset, Option(help="The synthetic gallery, the art paper, your pictures, or logos.")] = "folder",
    images: Images = None,
    metadata: Metadata = None,
    artemis: Artemis = None,
    sites: Annotated[Path | None, Option(help="For logos: crawl these sites in place of the brand icons.")] = None,
    clusters: Annotated[int | None, Option(min=2, help="Add a stage that labels the pictures by clustering.")] = None,
) -> None:
    """Write a DVC project that `dvc repro` runs."""
    from impasto.project.scaffold import init_project

    flags = {"images": images, "metadata": metadata, "artemis": artemis, "sites": sites}
    inputs = {name: path for name, path in flags.items() if path is not None}
    init_project(folder, preset, inputs, clusters)
    print(f"Wrote a '{preset}' project to {folder}. Look over its params.yaml, then run `dvc repro` there.")


@app.command()
def upgrade() -> None:
    """Bring the dvc.yaml of a project from an earlier release up to date. No stage runs again because of it."""
    from impasto.project.pipeline import upgrade_pipeline

    if changed := upgrade_pipeline():
        print(f"Changed the options of {', '.join(changed)} in dvc.yaml. Look over the change, and commit it.")
    else:
        print("dvc.yaml is up to date.")


@app.command()
def prune(
    everything: Annotated[bool, Option("--all", help="Also delete checkpoints and crawl state.")] = False,
) -> None:
    """Delete the caches in .impasto/."""
    from impasto.project.pruning import prune

    deleted_bytes = prune(everything)
    print(f"Deleted {deleted_bytes / 1e6:,.0f} MB.")

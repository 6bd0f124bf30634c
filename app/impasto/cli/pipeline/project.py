"""The commands that create and maintain a project: `init`, `upgrade` and `prune`."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from impasto.cli.options import Artemis, Images, Key, Tables
from impasto.project.params import Preset

app = typer.Typer()


@app.command()
def init(
    folder: Annotated[Path, Argument(help="Where to write the project.")],
    preset: Annotated[Preset, Option(help="The synthetic gallery, the art paper, your pictures, or logos.")] = "folder",
    images: Images = None,
    metadata: Tables = None,
    artemis: Artemis = None,
    key: Key = None,
    sites: Annotated[Path | None, Option(help="For logos: crawl these sites in place of the brand icons.")] = None,
    clusters: Annotated[int | None, Option(min=2, help="Add a stage that labels the pictures by clustering.")] = None,
) -> None:
    """Write a DVC project that `dvc repro` runs, with settings that suit your pictures and this machine."""
    from impasto.project.scaffold import init_project

    flags = {"images": images, "artemis": artemis, "sites": sites}
    inputs = {name: [path] for name, path in flags.items() if path is not None}
    if metadata:
        inputs["metadata"] = metadata
    init_project(folder, preset, inputs, clusters, key)
    print(f"Wrote a '{preset}' project to {folder}. Look over its params.yaml, then run `dvc repro` there.")


@app.command()
def upgrade() -> None:
    """Bring the dvc.yaml of a project from an earlier release up to date. No stage runs again because of it."""
    from impasto.project.pipeline import upgrade_pipeline
    from impasto.project.scaffold import ignore_outputs

    changed = upgrade_pipeline()
    ignore_outputs(Path())
    if changed:
        print(f"Changed the options of {', '.join(changed)} in dvc.yaml. Look over the change, and commit it.")
    else:
        print("dvc.yaml is up to date.")


@app.command()
def prune(
    everything: Annotated[bool, Option("--all", help="Also delete checkpoints, snapshots and crawl state.")] = False,
    models: Annotated[bool, Option("--models", help="Also delete the earlier models, after asking.")] = False,
    yes: Annotated[bool, Option("--yes", help="Delete earlier models without asking.")] = False,
    dry_run: Annotated[bool, Option("--dry-run", help="Only say what would be deleted.")] = False,
) -> None:
    """Delete the caches in .impasto/, after saying what they are and how large."""
    from impasto.project.pruning import find_prunable, format_size
    from impasto_core.state import MODELS

    found = find_prunable(resumable=everything, models=models)
    if not found:
        print("There is nothing to delete.")
        return
    sizes = [prunable.size_bytes for prunable in found]
    print(f"This {'would' if dry_run else 'will'} delete {format_size(sum(sizes))}:")
    for prunable, size in zip(found, sizes, strict=True):
        print(f"{format_size(size):>14}  {prunable.description}")
    if dry_run:
        return
    if not yes and any(prunable.kind == MODELS for prunable in found):
        typer.confirm("The pictures and directions of a deleted model can no longer be edited. Go on?", abort=True)
    for prunable in found:
        prunable.delete()
    print(f"Deleted {format_size(sum(sizes))}.")

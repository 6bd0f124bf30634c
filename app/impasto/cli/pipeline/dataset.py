"""The commands that make datasets: `dataset build`, `dataset export` and `cluster`."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from impasto.cli.options import (
    DEFAULT_DATASET,
    Artemis,
    DatasetFolder,
    Device,
    Images,
    Key,
    OutFolder,
    Subfolders,
    Tables,
)
from impasto.project.params import load_params, stage_device, with_flags

app = typer.Typer()
dataset_app = typer.Typer(help="Turn pictures and tables into a dataset.", no_args_is_help=True)
app.add_typer(dataset_app, name="dataset")


@dataset_app.command()
def build(
    images: Images = None,
    metadata: Tables = None,
    artemis: Artemis = None,
    key: Key = None,
    subfolders: Subfolders = None,
    min_support: Annotated[int | None, Option(help="A category with fewer pictures becomes UNKNOWN.")] = None,
    resolution: Annotated[int | None, Option(help="A power of two from 32 to 1024.")] = None,
    clean: Annotated[
        bool, Option("--clean", help="Drop duplicates and non-square pictures, and sort the rest.")
    ] = False,
    out: OutFolder = DEFAULT_DATASET,
    metrics: Annotated[Path | None, Option(help="Also write the dataset's counts to this JSON file.")] = None,
) -> None:
    """Join pictures with their tables, embed the texts, and write Parquet, shards and a report."""
    project_settings = load_params().dataset
    settings = with_flags(
        project_settings,
        images=images,
        metadata=metadata or None,
        artemis=artemis,
        key=key,
        subfolders=subfolders,
        min_support=min_support,
        resolution=resolution,
    )
    if clean and not settings.clean:
        # An empty section switches cleaning on with its defaults.
        settings = with_flags(settings, clean={})

    from impasto.project.pipeline import track_tables
    from impasto_dataset.build import stage, summary

    track_tables(project_settings)
    if metrics:
        summary.COUNTS_FILE.check(metrics, inputs=settings.table_paths)
    dataset = stage.build(settings, out)
    if metrics:
        summary.write_counts(dataset, metrics)
    print(summary.brief(dataset))


@dataset_app.command("export")
def export_dataset(
    out: Annotated[Path, Option(help="The zip file to write.")],
    dataset: DatasetFolder = DEFAULT_DATASET,
    field: Annotated[
        list[str] | None, Option(help="A field to label with; repeat it. Default: all but the aspect ratio.")
    ] = None,
) -> None:
    """Write a dataset as the zip that StyleGAN2-ADA trains on."""
    from impasto_dataset.dataset import Dataset
    from impasto_dataset.export import export_zip

    source = Dataset(dataset)
    schema = source.schema.select(field or source.schema.label_names)
    export_zip(source, out, schema)
    print(f"Wrote {len(source):,} pictures to {out}.")


@app.command()
def cluster(
    dataset: DatasetFolder = DEFAULT_DATASET,
    out: Annotated[Path, Option(help="The dataset to write, which shares the other's files.")] = Path("data/clustered"),
    clusters: Annotated[int | None, Option(help="How many.")] = None,
    method: Annotated[str | None, Option(help="resnet50, autoencoder or dinov2-small.")] = None,
    field: Annotated[str | None, Option(help="The new field's name. Default: cluster.")] = None,
    device: Device = None,
) -> None:
    """Give pictures a label by clustering their features."""
    settings = with_flags(load_params().cluster, clusters=clusters, method=method, field=field)

    from impasto_dataset.build import summary
    from impasto_dataset.dataset import Dataset

    # Opening the dataset first shows a wrong path before the seconds that PyTorch takes to load.
    source = Dataset(dataset)

    from impasto_evaluation.clustering.clusters import add_clusters

    clustered = add_clusters(source, settings, out, stage_device(device))
    print(summary.brief(clustered))
    print(f"Train with --dataset {out}.")

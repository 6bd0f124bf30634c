"""Commands for a project and the stages of its pipeline."""

import os
from functools import partial
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from impasto.cli.options import DATASET, DatasetFolder, Device, Devices, Out, reports_of
from impasto.project.params import Preset, load_params, with_flags
from impasto_core.files import write_json

app = typer.Typer()
crawl_app = typer.Typer(help="Fetch pictures and their metadata.", no_args_is_help=True)
dataset_app = typer.Typer(help="Turn pictures and tables into a dataset.", no_args_is_help=True)
app.add_typer(crawl_app, name="crawl")
app.add_typer(dataset_app, name="dataset")

Images = Annotated[Path | None, Option(help="A crawl, or a folder, tar, zip, Parquet or HDF5 of pictures.")]
Metadata = Annotated[Path | None, Option(help="A table of labels: CSV, TSV, JSON Lines or Parquet.")]
Artemis = Annotated[Path | None, Option(help="ArtEmis annotations, as CSV.")]
CRAWL = Path("data/crawl")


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

    inputs = {"images": images, "metadata": metadata, "artemis": artemis, "sites": sites}
    init_project(folder, preset, {name: path for name, path in inputs.items() if path}, clusters)
    print(f"Wrote a '{preset}' project to {folder}. Look over its params.yaml, then run `dvc repro` there.")


@crawl_app.command()
def wikiart(
    artemis: Artemis = None,
    out: Out = CRAWL,
    base_url: Annotated[str | None, Option(help="A mirror to crawl in place of WikiArt.")] = None,
    images: Annotated[bool | None, Option(help="Whether to fetch the images too.")] = None,
) -> None:
    """Fetch the style, genre, painter, tags and image of each painting in an ArtEmis table."""
    settings = with_flags(load_params().crawl, artemis=artemis, base_url=base_url, images=images)
    from impasto_crawler.wikiart.crawl import crawl_wikiart

    print(crawl_wikiart(settings, out))


@crawl_app.command()
def sample(out: Out = CRAWL) -> None:
    """Draw the synthetic gallery, serve it on loopback and crawl it."""
    settings = load_params().crawl
    from impasto_crawler.wikiart.crawl import crawl_sample

    print(f"Synthetic gallery: {crawl_sample(settings, out)}")


@crawl_app.command()
def favicons(
    sites: Annotated[Path | None, Option(help="A site on each line, alone or as rank,domain.")] = None, out: Out = CRAWL
) -> None:
    """Fetch each site's icon, and count what became of them."""
    settings = with_flags(load_params().crawl, sites=sites)
    from impasto_crawler.icons.crawl import crawl_favicons

    print(crawl_favicons(settings, out))


@crawl_app.command("images")
def listed_images(
    urls: Annotated[Path | None, Option(help="An address on each line, then 1 if it is sensitive.")] = None,
    out: Out = CRAWL,
) -> None:
    """Fetch the square pictures of a list of addresses."""
    settings = with_flags(load_params().crawl, urls=urls)
    from impasto_crawler.icons.crawl import crawl_images

    print(crawl_images(settings, out))


@crawl_app.command()
def brands(out: Out = CRAWL) -> None:
    """Render the brand icons of the package Simple Icons. It needs no site."""
    from impasto_crawler.icons.brands import render_brands

    print(f"Rendered {render_brands(out, load_params().crawl.seed):,} icons. They are their owners' trademarks.")


@dataset_app.command()
def build(
    images: Images = None,
    metadata: Metadata = None,
    artemis: Artemis = None,
    min_support: Annotated[int | None, Option(help="A category with fewer pictures becomes UNKNOWN.")] = None,
    resolution: Annotated[int | None, Option(help="A power of two from 32 to 1024.")] = None,
    clean: Annotated[
        bool, Option("--clean", help="Drop duplicates and non-square pictures, and sort the rest.")
    ] = False,
    out: Out = DATASET,
    metrics: Annotated[Path | None, Option(help="Also write the dataset's counts to this JSON file.")] = None,
) -> None:
    """Join pictures with their tables, embed the texts, and write Parquet, shards and a report."""
    flags = {"images": images, "metadata": metadata, "artemis": artemis}
    settings = with_flags(load_params().dataset, **flags, min_support=min_support, resolution=resolution)
    settings = with_flags(settings, clean={} if clean and not settings.clean else None)
    from impasto_dataset.build import report, stage

    dataset = stage.build(settings, out)
    if os.environ.get("DVC_STAGE") == "dataset":
        from impasto.project.scaffold import track_tables

        track_tables(load_params())
    if metrics:
        write_json(metrics, report.summary(dataset))
    print(report.brief(dataset))


@dataset_app.command("export")
def export_dataset(
    out: Annotated[Path, Option(help="The zip file to write.")],
    dataset: DatasetFolder = DATASET,
    field: Annotated[list[str] | None, Option(help="A field to label with; repeat it. Default: all.")] = None,
) -> None:
    """Write a dataset as the zip that StyleGAN2-ADA trains on."""
    from impasto_dataset.dataset import Dataset
    from impasto_dataset.export import export_zip

    data = Dataset(dataset)
    export_zip(data, out, data.schema.select(field or data.schema.names))
    print(f"Wrote {len(data):,} pictures to {out}.")


@app.command()
def cluster(
    dataset: DatasetFolder = DATASET,
    out: Annotated[Path, Option(help="The dataset to write, which shares the other's files.")] = Path("data/clustered"),
    clusters: Annotated[int | None, Option(help="How many.")] = None,
    method: Annotated[str | None, Option(help="resnet50, autoencoder or dinov2-small.")] = None,
    field: Annotated[str | None, Option(help="The new field's name. Default: cluster.")] = None,
    device: Device = None,
) -> None:
    """Give pictures a label by clustering their features."""
    settings = with_flags(load_params().cluster, clusters=clusters, method=method, field=field)
    from impasto_dataset import Dataset
    from impasto_dataset.build import report

    data = Dataset(dataset)
    from impasto_evaluation.clustering.clusters import add_clusters
    from impasto_training.hardware import choose_device

    print(f"{report.brief(add_clusters(data, settings, out, choose_device(device)))}\nTrain with --dataset {out}.")


@app.command()
def train(
    dataset: DatasetFolder = DATASET,
    out: Annotated[Path | None, Option(help="The model's folder. Default: models/NAME.")] = None,
    name: Annotated[str | None, Option(help="An entry of `models` in params.yaml.")] = None,
    kimg: Annotated[float | None, Option(help="Thousands of real pictures to show.")] = None,
    seed: Annotated[int | None, Option(help="Decides the initial weights and every draw.")] = None,
    start_from: Annotated[str | None, Option("--from", help="A model to fine-tune.")] = None,
    device: Device = None,
    devices: Devices = None,
    match_code: Annotated[bool, Option("--match-code", help="Only resume runs of this very source code.")] = False,
) -> None:
    """Train a model. An interrupted run resumes, and a higher --kimg extends a finished one."""
    params = load_params()
    out = out or Path("models", name or next(iter(params.models), "main"))
    name = name or next((known for known in (out.name, "main") if known in params.models), None)
    settings = with_flags(params.training(name), kimg=kimg, seed=seed, start_from=start_from, devices=devices)
    from impasto_dataset.dataset import Dataset

    Dataset(dataset)  # A mistake shows before the seconds that torch takes to load.
    from impasto_training.engine.distributed import run_on_devices
    from impasto_training.hardware import choose_device
    from impasto_training.train import train

    reports = reports_of(out) / "training"
    job = partial(train, settings, dataset, out, reports, match_code)
    if run_on_devices(job, choose_device(device), settings.devices).is_first:
        print(f"Wrote {out}. Curves and sample grids are in {reports}.")


@app.command()
def prune(
    everything: Annotated[bool, Option("--all", help="Also delete checkpoints and crawl state.")] = False,
) -> None:
    """Delete the caches in .impasto/."""
    from impasto.project.scaffold import prune

    print(f"Deleted {prune(everything) / 1e6:,.0f} MB.")

"""The `impasto crawl` commands, one for each source of pictures."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from impasto.cli.options import Artemis, OutFolder
from impasto.project.params import load_params, with_flags

DEFAULT_CRAWL = Path("data/crawl")

app = typer.Typer(name="crawl", help="Fetch pictures and their metadata.", no_args_is_help=True)


@app.command()
def wikiart(
    artemis: Artemis = None,
    out: OutFolder = DEFAULT_CRAWL,
    base_url: Annotated[str | None, Option(help="A mirror to crawl in place of WikiArt.")] = None,
    images: Annotated[bool | None, Option(help="Whether to fetch the images too.")] = None,
) -> None:
    """Fetch the style, genre, painter, tags and image of each painting in an ArtEmis table."""
    settings = with_flags(load_params().crawl, artemis=artemis, base_url=base_url, images=images)

    from impasto_crawler.wikiart.crawl import crawl_wikiart

    print(crawl_wikiart(settings, out))


@app.command()
def sample(out: OutFolder = DEFAULT_CRAWL) -> None:
    """Draw the synthetic gallery, serve it on loopback and crawl it."""
    settings = load_params().crawl

    from impasto_crawler.sample.crawl import crawl_sample

    print(f"Synthetic gallery: {crawl_sample(settings, out)}")


@app.command()
def favicons(
    sites: Annotated[Path | None, Option(help="A site on each line, alone or as rank,domain.")] = None,
    out: OutFolder = DEFAULT_CRAWL,
) -> None:
    """Fetch each site's icon, and count what became of them."""
    settings = with_flags(load_params().crawl, sites=sites)

    from impasto_crawler.icons.crawl import crawl_favicons

    print(crawl_favicons(settings, out))


@app.command("images")
def listed_images(
    urls: Annotated[Path | None, Option(help="An address on each line, then 1 if it is sensitive.")] = None,
    out: OutFolder = DEFAULT_CRAWL,
) -> None:
    """Fetch the square pictures of a list of addresses."""
    settings = with_flags(load_params().crawl, urls=urls)

    from impasto_crawler.icons.crawl import crawl_images

    print(crawl_images(settings, out))


@app.command()
def brands(out: OutFolder = DEFAULT_CRAWL) -> None:
    """Render the brand icons of the package Simple Icons. It needs no site."""
    from impasto_crawler.icons.brands import render_brands

    count = render_brands(out, load_params().crawl.seed)
    print(f"Rendered {count:,} icons. They are their owners' trademarks.")

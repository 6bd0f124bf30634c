"""The settings of the crawl stage."""

from pathlib import Path

from pydantic import Field

from impasto_core.settings import Settings


class CrawlSettings(Settings):
    """The `crawl` section of params.yaml. docs/settings.md explains each key."""

    # WikiArt.
    artemis: Path | None = None
    base_url: str = Field(default="https://www.wikiart.org", pattern=r"^https?://[\w\[]")
    images: bool = True
    delay_seconds: float = Field(default=0.3, ge=0.25)
    max_missing: float = Field(default=0.5, ge=0, le=1)

    # Logos.
    sites: Path | None = None
    urls: Path | None = None
    site_seconds: float = Field(default=20, gt=0, le=600)
    connections: int = Field(default=64, ge=1, le=512)

    # The synthetic gallery. The seed also lays out the brand icons.
    paintings: int = Field(default=2000, ge=1, le=200_000)
    seed: int = Field(default=0, ge=0)

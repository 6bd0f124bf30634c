"""The crawl of the synthetic gallery, which runs WikiArt's spider against a site on this machine."""

import tempfile
from pathlib import Path

from impasto_crawler.journal import open_journal
from impasto_crawler.output import claim_crawl
from impasto_crawler.sample.catalogue import catalogue, write_annotations
from impasto_crawler.sample.site import serve
from impasto_crawler.settings import CrawlSettings
from impasto_crawler.wikiart.crawl import Tally, crawl_table
from impasto_crawler.wikiart.outcomes import Outcome


def crawl_sample(settings: CrawlSettings, out: Path) -> Tally:
    """Serve the synthetic gallery on loopback and crawl it. That is quick, so it keeps no state to resume from."""
    paintings = catalogue(settings.paintings, settings.seed)
    with (
        claim_crawl(out, site=None),
        tempfile.TemporaryDirectory() as scratch,
        open_journal(Path(scratch), Outcome) as journal,
        serve(paintings) as base_url,
    ):
        table = Path(scratch, "artemis.csv")
        write_annotations(paintings, table)
        return crawl_table(settings.model_copy(update={"base_url": base_url}), table, journal, out, site=None)

"""Fixtures that serve sites on loopback and crawl them."""

from pathlib import Path

import pandas as pd
import pytest

from impasto_crawler.sample.site import loopback_server
from sites import Site


def _serve():
    site = Site()
    with loopback_server(site) as site.url:
        yield site


@pytest.fixture
def site():
    yield from _serve()


@pytest.fixture
def other_site():
    yield from _serve()


@pytest.fixture
def crawl_list(cli):
    """Crawls a list of the given lines into `crawl`, and returns its sites.parquet, or the message if it must fail."""

    def run(*lines, kind="favicons", status=0):
        Path("list.txt").write_text("\n".join(lines))
        flag = "--sites" if kind == "favicons" else "--urls"
        output = cli("crawl", kind, flag, "list.txt", "--out", "crawl", status=status)
        return output if status else pd.read_parquet("crawl/sites.parquet")

    return run

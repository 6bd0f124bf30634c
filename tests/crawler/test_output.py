"""No crawl replaces another site's, and a failed one never replaces a complete one."""

import shutil
from pathlib import Path

import pytest

from impasto_core.errors import ImpastoError
from makers import write_csv
from projects import edit_params, repro, run, snapshot
from sites import PICTURE, error


@pytest.mark.parametrize("command", ["sample", "brands", "images --urls list.txt"])
def test_what_was_fetched_from_a_site_is_not_replaced_by_another_crawl(site, cli, command):
    site.crawl_paintings(*site.add_paintings(1))
    before = snapshot("out")
    Path("list.txt").write_text(f"{site.url}/images/p0.jpg")
    assert "holds another crawl" in cli("crawl", *command.split(), "--out", "out", status=2)
    assert snapshot("out") == before


def test_the_synthetic_gallery_and_a_crawl_that_found_nothing_can_be_replaced(site, other_site, cli):
    with pytest.raises(ImpastoError, match="Too many"):
        other_site.crawl_paintings("a_p0")
    Path("params.yaml").write_text("crawl: {paintings: 3}")
    cli("crawl", "sample", "--out", "out")
    site.crawl_paintings(*site.add_paintings(1))
    assert [path.name for path in Path("out/images").iterdir()] == ["a_p0.jpg"]


def test_a_failed_wikiart_crawl_leaves_the_complete_one(site):
    names = site.add_paintings(50)
    site.crawl_paintings(names[0])
    before = snapshot("out")
    shutil.rmtree(".impasto")
    site.banned_after = 4
    with pytest.raises(ImpastoError, match="resumes"):
        site.crawl_paintings(*names)
    assert snapshot("out") == before


def test_under_dvc_too_a_failed_crawl_leaves_the_complete_one(site, cli):
    write_csv("artemis.csv", [["painting"], site.add_paintings(1)])
    cli("init", ".", "--preset", "paper", "--artemis", "artemis.csv")
    edit_params(crawl={"base_url": site.url})
    repro("crawl")
    before = snapshot("data/crawl")
    assert Path("data/crawl/images/a_p0.jpg") in before

    write_csv("artemis.csv", [["painting"], ["a_p0"], ["a_new"]])
    site.replies["/robots.txt"] = error(500)
    run("dvc", "repro", "crawl", status=255)
    assert snapshot("data/crawl") == before


def test_a_list_that_is_mostly_out_of_reach_leaves_the_earlier_crawl(site, crawl_list):
    site.replies = {"/a": PICTURE, "/b": PICTURE, "/c": error(502), "/d": error(502)}
    crawl_list(f"{site.url}/a", f"{site.url}/b", kind="images")
    before = snapshot("crawl")
    message = crawl_list(*(f"{site.url}/{name}" for name in "acd"), kind="images", status=2)
    assert "earlier crawl of 2 pictures stays" in message
    assert snapshot("crawl") == before

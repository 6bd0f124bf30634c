import json
import os
import shutil
import signal
import time
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from impasto_core.errors import ImpastoError
from impasto_crawler import politeness
from impasto_crawler.sample import catalogue
from impasto_crawler.sample.pictures import paint
from impasto_crawler.sample.site import loopback_server, page
from impasto_crawler.settings import CrawlSettings
from impasto_crawler.wikiart.crawl import crawl_sample, crawl_wikiart
from impasto_crawler.wikiart.journal import Journal
from makers import build_dataset, encoded, noise, write_csv

PICTURE = encoded(noise(0), "JPEG")


class Site:
    """A reply may be a list, which is used up one request at a time until its last entry."""

    def __init__(self):
        self.replies, self.requests, self.url, self.banned_after = {}, [], None, None

    def __call__(self, path):
        self.requests.append(path)
        if self.banned_after and len(self.requests) > self.banned_after:
            return 403, {}, b""
        reply = self.replies.get(path, (404, {}, b""))
        return (reply.pop(0) if len(reply) > 1 else reply[0]) if isinstance(reply, list) else reply

    def add(self, slug, image=None, style="Pop"):
        image = image or f"/images/{slug}.jpg"
        self.replies[f"/en/a/{slug}"] = page(image, title=slug, painter="Á & B", style=style, genre="g", tags=["T-1"])
        self.replies[image] = (200, {}, PICTURE)

    def crawl(self, *names, **settings):
        self.requests.clear()
        table = write_csv("a.csv", [["painting"], *([name] for name in names)])
        return crawl_wikiart(
            CrawlSettings(artemis=table, base_url=self.url, **{"max_missing": 1} | settings), Path("out")
        )


@pytest.fixture
def site():
    site = Site()
    with loopback_server(site) as site.url:
        yield site


def found():
    return pd.read_parquet("out/metadata.parquet").set_index("painting")


def missing():
    return pd.read_parquet("out/missing.parquet").set_index("painting")["reason"].to_dict()


def test_every_painting_is_found_or_missing_with_a_reason(site):
    for slug in ("good", "private", "html", "no-image"):
        site.add(slug)
    site.add("blocked", "/Content/images/FRAME-600x480.jpg")
    site.add("elsewhere", "file:///etc/hostname")
    del site.replies["/images/no-image.jpg"]
    site.replies |= {
        "/robots.txt": (200, {}, b"User-agent: *\nDisallow: /en/a/private"),
        "/images/html.jpg": (200, {}, b"<html>"),
        "/en/a/broken": (500, {}, b""),
        "/en/a/moved": (302, {"Location": "/oops"}, b""),
        "/oops": (200, {"Content-Type": "text/html"}, b"<h1>Oops</h1>"),
    }
    reasons = {
        "a_gone": "page: HTTP 404",
        "a_private": "robots.txt",
        "a_html": "no picture",
        "a_no-image": "image: HTTP 404",
        "a_blocked": "blocked",
        "a_elsewhere": "offsite",
        "a_broken": "HTTP 500",
        "a_moved": "redirected",
        "a_../../escape": "not of the form",
        "nounderscore": "not of the form",
    }
    tally = site.crawl("a_good", "a_good", *reasons)
    assert (tally.found, sum(tally.missing.values())) == (1, len(reasons))
    assert {name: reasons[name] in reason for name, reason in missing().items()} == dict.fromkeys(reasons, True)
    row = found().loc["a_good"]
    assert (row.painter, list(row.styles), list(row.tags)) == ("Á & B", ["Pop"], ["T-1"])
    assert {path.name: path.read_bytes() for path in Path("out/images").iterdir()} == {"a_good.jpg": PICTURE}
    assert "/en/a/private" not in site.requests


def test_namesakes_get_their_own_pages(site):
    site.add("x", "/images/x(1).jpg")
    site.add("x-1", "/images/x.jpg")
    site.crawl("a_x", "a_x(1)", "a_x(2)")
    assert found()["title"].to_dict() == {"a_x": "x-1", "a_x(1)": "x"}
    assert "another painting" in missing()["a_x(2)"]


def test_a_rerun_asks_only_for_what_may_have_passed(site):
    site.add("good")
    site.add("later")
    site.replies["/images/later.jpg"] = [(403, {}, b""), (200, {}, PICTURE)]
    assert site.crawl("a_good", "a_later", "a_gone").found == 1
    shutil.rmtree("out")
    assert site.crawl("a_good", "a_later", "a_gone").found == 2
    assert site.requests == ["/robots.txt", "/images/later.jpg"]
    shutil.rmtree(".impasto")
    assert site.crawl("a_good", "a_later").found == 2
    assert site.requests == []


def test_a_journal_cut_short_costs_one_painting(site):
    site.add("one")
    site.add("two")
    site.crawl("a_one", "a_two")
    shutil.rmtree("out")
    (journal,) = Path(".impasto").rglob("*.jsonl")
    journal.write_bytes(journal.read_bytes()[:-9])
    assert site.crawl("a_one", "a_two").found == 2
    assert len(site.requests) == 3


def test_images_can_be_left_out_and_fetched_later(site):
    site.add("good")
    site.crawl("a_good", images=False)
    assert site.requests == ["/robots.txt", "/en/a/good"]
    site.crawl("a_good")
    assert site.requests == ["/robots.txt", "/images/good.jpg"]
    site.crawl("a_good", images=False)
    assert Path("out/images/a_good.jpg").read_bytes() == PICTURE


def test_a_request_to_wait_is_obeyed(site):
    site.add("good")
    site.replies["/en/a/good"] = [(429, {"Retry-After": "1"}, b""), site.replies["/en/a/good"]]
    start = time.monotonic()
    assert site.crawl("a_good").found == 1
    assert time.monotonic() - start >= 1


def test_a_ban_stops_the_crawl_and_keeps_the_last_one(site):
    site.add("good")
    site.crawl("a_good")
    site.replies |= {f"/en/a/p{i}": (403, {}, b"") for i in range(200)}
    with pytest.raises(ImpastoError, match=r"HTTP 403.*resumes"):
        site.crawl(*(f"a_p{i}" for i in range(200)))
    assert len(site.requests) < 50
    assert list(found().index) == ["a_good"]


def test_too_many_missing_or_no_styles_is_an_error(site):
    for i in range(20):
        site.add(f"p{i}", style="")
    with pytest.raises(ImpastoError, match="Too many"):
        site.crawl("a_p0", "a_gone", max_missing=0.4)
    with pytest.raises(ImpastoError, match="layout"):
        site.crawl(*(f"a_p{i}" for i in range(20)))


def test_a_remote_site_gets_a_few_requests_a_second_under_an_honest_name(site, monkeypatch):
    remote = politeness.scrapy_settings("https://www.wikiart.org", CrawlSettings().delay_seconds)
    assert remote["AUTOTHROTTLE_ENABLED"]
    assert remote["USER_AGENT"].startswith("Impasto/")
    assert not remote["TELNETCONSOLE_ENABLED"]
    assert not remote["REMOTE_CONTROL_ENABLED"]
    assert politeness.allowed_domains("https://www.wikiart.org") == ["wikiart.org"]
    monkeypatch.setattr(politeness, "is_loopback", lambda url: False)
    for slug in "xyz":
        site.add(slug)
    start = time.monotonic()
    assert site.crawl("a_x", "a_y", "a_z").found == 3
    assert time.monotonic() - start >= 5 * 0.15


def test_the_sample_crawl_repeats_exactly_and_is_labelled_synthetic():
    for out in "ab":
        assert crawl_sample(CrawlSettings(paintings=40), Path(out)).found == 40
    assert Path("a/metadata.parquet").read_bytes() == Path("b/metadata.parquet").read_bytes()
    dataset = build_dataset(images="a", resolution=64)
    by_id = {item.id: item for item in dataset}
    for painting in catalogue.catalogue(40, 0):
        item = by_id[f"{painting.artist_slug}_{painting.file}"]
        labels = [item.values[name] for name in ("style", "genre", "painter", "tags")]
        assert labels == [painting.style, painting.genre, painting.painter, list(painting.tags)]
        assert np.array_equal(item.image, paint(painting))
    assert dataset.manifest.synthetic
    assert "synthetic" in Path("dataset/report.md").read_text().splitlines()[0]


def test_the_gallery_has_classes_on_both_sides_of_the_threshold():
    styles = Counter(painting.style for painting in catalogue.catalogue(2000, 0))
    assert (styles["Woven"], styles["Dotted"]) == (100, 99)


@pytest.mark.parametrize(
    ("field", "values"),
    [
        ("style", catalogue.STYLES),
        ("genre", catalogue.GENRES),
        ("palette", catalogue.PAINTERS),
        ("tags", [(tag,) for tag in catalogue.TAGS]),
        ("votes", [(emotion,) for emotion in catalogue.EMOTIONS]),
    ],
)
def test_every_label_visibly_changes_the_picture(field, values):
    plain = catalogue.Painting(1, "Flat", "marina", "Cobalt", (), ("something else",), 0)
    pictures = [np.asarray(paint(replace(plain, **{field: value})), int) for value in values]
    for i, picture in enumerate(pictures):
        assert all((np.abs(picture - other).max(axis=2) > 20).mean() > 0.03 for other in pictures[:i])


def test_a_renamed_page_is_found_by_redirect_or_in_the_painters_list(site):
    site.add("moved-1900")
    site.add("listed-1900", "/images/listed(1).jpg")
    works = [
        {"image": f"/images/{file}.jpg", "paintingUrl": f"/en/a/{slug}"}
        for file, slug in (("z", "z"), ("listed(1)", "listed-1900"))
    ]
    site.replies["/en/a/moved"] = (301, {"Location": "/en/a/moved-1900"}, b"")
    for number, some in enumerate([works[:1], works[1:], None], 1):
        site.replies[f"/en/a/mode/all-paintings?json=2&page={number}"] = (
            200,
            {},
            json.dumps({"Paintings": some}).encode(),
        )
    site.crawl("a_moved", "a_listed(1)", "a_gone")
    assert found()["title"].to_dict() == {"a_listed(1)": "listed-1900", "a_moved": "moved-1900"}
    assert sum("all-paintings" in path for path in site.requests) == 3


@pytest.mark.parametrize("fault", [(500, {}, b""), (200, {"Content-Length": "999", "Connection": "close"}, b"cut")])
def test_a_passing_fault_is_retried_at_once(site, fault):
    site.add("good")
    for path in ("/en/a/good", "/images/good.jpg"):
        site.replies[path] = [fault, site.replies[path]]
    assert site.crawl("a_good").found == 1
    assert Path("out/images/a_good.jpg").read_bytes() == PICTURE


def test_a_ban_that_lifts_loses_nothing(site):
    names = [f"a_p{i}" for i in range(80)]
    for name in names:
        site.add(name[2:])
    site.banned_after = 20
    with pytest.raises(ImpastoError, match="resumes"):
        site.crawl(*names)
    with pytest.raises(ImpastoError, match="stopped early"):
        build_dataset(images="out")
    answered, site.banned_after = set(site.requests[1:20]), None
    assert site.crawl(*names).found == 80
    assert not answered & set(site.requests)


@pytest.mark.parametrize(
    "challenge", [(403, {"cf-mitigated": "challenge"}, b""), (200, {}, b"<title>Just a moment...</title>")]
)
def test_a_challenge_stops_the_crawl(site, challenge):
    site.replies |= {f"/en/a/p{i}": challenge for i in range(50)}
    with pytest.raises(ImpastoError, match="challenge page"):
        site.crawl(*(f"a_p{i}" for i in range(50)))
    assert len(site.requests) <= 9


def test_ctrl_c_near_the_end_does_not_pass_for_a_whole_crawl(site, monkeypatch):
    names = [f"a_p{i}" for i in range(60)]
    for name in names:
        site.add(name[2:])
    add = Journal.add

    def interrupting(self, outcome):
        add(self, outcome)
        if outcome.painting == "a_p45":
            os.kill(os.getpid(), signal.SIGINT)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Journal, "add", interrupting)
        site.crawl(*names)
    assert not Path("out").exists()
    assert site.crawl(*names).found == 60
    assert len(site.requests) < 60

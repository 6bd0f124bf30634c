"""A site's best icon is found, by HTTPS or else by HTTP, and every entry is accounted for."""

import asyncio
import base64
import csv
import io
import tarfile
import time
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from impasto_crawler.icons import finding
from impasto_crawler.icons.fetching import FORBIDDEN, NO_CONNECTION, Failed, Reply
from impasto_crawler.icons.lists import Entry
from impasto_dataset import Dataset
from makers import encoded, noise
from sites import error, redirect

RED = encoded(Image.new("RGB", (32, 32), "red"))
BLUE = encoded(Image.new("RGB", (32, 32), "blue"))


def html(head):
    return f"<html><head>{head}</head></html>".encode()


def colours(rows):
    return [Image.open(Path("crawl/images", name)).convert("RGB").getpixel((0, 0)) for name in rows.image_file]


def test_the_best_declared_icon_is_taken_and_else_the_default(site, crawl_list):
    site.replies = {
        "/a": html(
            '<link rel=apple-touch-icon href=red><link rel=icon href=x.svg><LINK REL="Shortcut Icon" href="/blue">'
        ),
        "/b": html('<link rel="icon" sizes="64x64" href="red"><link rel="icon" sizes="32x32" href="blue">'),
        "/c": html(f'<link rel="icon" href="data:image/png;base64,{base64.b64encode(BLUE).decode()}">'),
        "/d": redirect("/deep/page"),
        "/deep/page": html('<base href="/"><link rel="icon" href="blue">'),
        "/e": html('<link rel="icon" href="/gone"><link rel="icon" href="/a">'),
        "/red": RED,
        "/blue": BLUE,
        "/favicon.ico": RED,
    }
    rows = crawl_list(*(f"{site.url}/{name}" for name in "abcdef"))
    assert colours(rows) == [(0, 0, 255)] * 4 + [(255, 0, 0)] * 2


@pytest.mark.parametrize(("sides", "best"), [((16, 32, 64), 32), ((16, 48, 64), 64)])
def test_an_icons_32_px_frame_is_taken_and_else_its_largest(sides, best):
    frames = [Image.new("RGB", (side, side), (side, 0, 0)) for side in sides]
    data = encoded(frames[-1], "ICO", sizes=[frame.size for frame in frames], append_images=frames[:-1])
    saved = Image.open(io.BytesIO(finding.inspect_picture(data, "").png))
    assert saved.convert("RGB").getpixel((0, 0)) == (best, 0, 0)


def test_a_bare_host_that_speaks_no_https_is_reached_by_http(site, crawl_list):
    Path("params.yaml").write_text("crawl: {site_seconds: 6}")
    site.replies["/favicon.ico"] = RED
    rows = crawl_list(site.url.removeprefix("http://"))
    assert list(rows.url) == [f"{site.url}/favicon.ico"]


@pytest.mark.parametrize(
    ("https_fault", "status"),
    [
        ("silence", "saved"),
        (NO_CONNECTION, "saved"),
        ("HTTP 404", "saved"),
        ("HTTP 525", "saved"),
        (FORBIDDEN, "failed"),
    ],
)
def test_http_is_tried_whenever_https_gives_nothing_unless_robots_txt_forbids_it(https_fault, status):
    class FakeFetcher:
        async def get(self, url, max_bytes, truncate=False):
            if url.startswith("http://"):
                return Reply(url, RED)
            if https_fault == "silence":
                await asyncio.Event().wait()
            raise Failed(https_fault)

    entry = Entry("a.example", ("https://a.example", "http://a.example"))
    assert asyncio.run(finding.site_icon(FakeFetcher(), entry, seconds=2)).status == status


def test_every_entry_is_accounted_for_within_the_limits(site, crawl_list, monkeypatch, tmp_path):
    monkeypatch.setattr(finding, "MAX_PICTURE_BYTES", 1 << 20)
    Path("params.yaml").write_text("crawl: {site_seconds: 1.5}")
    (tmp_path / "local.png").write_bytes(RED)

    def answer_late():
        time.sleep(2)
        return RED

    cases = {
        "/good": (RED, "saved: "),
        "/secret": (RED, "failed: forbidden by robots.txt"),
        "/wide": (encoded(noise(0)[:9]), "non-square: "),
        "/text": (b"hello", "unreadable: not a raster picture"),
        "/cut": (encoded(noise(0))[:900], "unreadable: damaged"),
        "/huge": (bytes(2 << 20), "failed: larger than 1 MiB"),
        "/slow": (answer_late, "failed: too slow"),
        "/loop": (redirect("/loop"), "failed: too many redirects"),
        "/file": (redirect((tmp_path / "local.png").as_uri()), "failed: not an http(s) address"),
    }
    site.replies = {path: reply for path, (reply, _) in cases.items()}
    site.replies["/robots.txt"] = b"User-agent: *\nDisallow: /secret"
    lines = [site.url + path for path in (*cases, "/flagged,1", "/good")]
    rows = crawl_list(*lines, "oops", kind="images")

    expected = [outcome for _, outcome in cases.values()]
    assert list(rows.status + ": " + rows.reason) == [*expected, "sensitive: ", "failed: the line names no address"]
    assert not {"/secret", "/flagged"} & set(site.requests)
    assert "Listed again" in Path("crawl/report.txt").read_text()


def test_a_rerun_fetches_only_what_is_new_or_may_have_passed(site, crawl_list, cli):
    site.replies = {"/a": RED, "/b": [error(503), BLUE], "/d": BLUE}
    crawl_list(*(f"{site.url}/{name}" for name in "abc"), kind="images")
    site.requests.clear()
    rows = crawl_list(*(f"{site.url}/{name}" for name in "abcd"), kind="images")
    assert set(site.requests) == {"/robots.txt", "/b", "/d"}
    assert list(rows.status) == ["saved", "saved", "failed", "saved"]

    cli("prune", "--all")
    site.replies.clear()
    assert list(crawl_list(f"{site.url}/a", f"{site.url}/b 1", kind="images").status) == ["saved", "sensitive"]
    assert len(list(Path("crawl/images").iterdir())) == 1


def test_the_real_favicons_are_all_accounted_for(shared, site, crawl_list, cli):
    with tarfile.open(shared / "data/favicons/favicons.tar.gz") as tar:
        files = [tar.extractfile(member).read() for member in tar if member.isfile()]
    with (shared / "data/favicons/manifest.csv").open() as file:
        manifest = list(csv.DictReader(file))
    for number, data in enumerate(files):
        site.replies[f"/{number}/"] = html('<link rel="icon" href="icon">')
        site.replies[f"/{number}/icon"] = data
    rows = crawl_list(*(f"{number + 1},{site.url}/{number}/" for number in range(len(files))))

    not_square = sum("non-square" in row["traits"] for row in manifest)
    saved = len(manifest) - not_square - 2
    assert Counter(rows.status) == {"saved": saved, "non-square": not_square, "unreadable": 2}
    cli("dataset", "build", "--images", "crawl", "--resolution", 32, "--clean", "--out", "dataset")
    dataset = Dataset("dataset")
    assert (len(dataset), len(dataset.manifest.dropped)) == (saved - 61, 61)
    pixels = dataset.images(range(len(dataset))).reshape(len(dataset), -1)
    assert len(np.unique(pixels, axis=0)) == len(dataset)

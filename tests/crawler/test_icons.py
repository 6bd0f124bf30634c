import base64
import csv
import io
import tarfile
import time
from collections import Counter
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from impasto_core.errors import ImpastoError
from impasto_crawler.icons import fetching, finding
from impasto_crawler.icons.lists import read_addresses, read_sites
from impasto_crawler.sample.site import loopback_server
from impasto_dataset import Dataset
from makers import encoded, noise

RED, BLUE = (encoded(Image.new("RGB", (32, 32), colour)) for colour in ("red", "blue"))


def html(head):
    return f"<html><head>{head}</head></html>".encode()


@contextmanager
def site(pages, asked=None):
    def answer(path):
        if asked is not None:
            asked.append(path)
        page = pages.get(path, (404, {}, b""))
        return (200, {}, page) if isinstance(page, bytes) else page() if callable(page) else page

    with loopback_server(answer) as url:
        yield url


@pytest.fixture
def crawl(cli):
    def run(*lines, kind="favicons", status=0):
        Path("list.txt").write_text("\n".join(lines))
        said = cli(
            "crawl", kind, "--sites" if kind == "favicons" else "--urls", "list.txt", "--out", "crawl", status=status
        )
        return said if status else pd.read_parquet("crawl/sites.parquet")

    return run


def colour(row):
    return Image.open(Path("crawl/images", row.image_file)).convert("RGB").getpixel((0, 0))


@pytest.mark.parametrize(
    "text",
    [
        "a.org\nb.co.uk\n",
        "#N/A,a.org\r\n2,B.co.uk\r\n",
        "\ufeffTop sites v1.2\n\nRank;Domain\n1;a.org\n;\n2;b.co.uk",
        '# mine\n"1"\t"a.org" \n2 b.co.uk # theirs\n',
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_a_list_of_sites_reads_alike_however_it_is_saved(text, encoding):
    Path("list").write_bytes(text.encode(encoding))
    assert [(each.name, each.urls[-1]) for each in read_sites(Path("list"))] == [
        ("a.org", "http://a.org"),
        ("b.co.uk", "http://b.co.uk"),
    ]


@pytest.mark.parametrize(
    "text",
    [
        "http://a.org/x,y.png\nhttp://a.org/2.png,1.0",
        "http://a.org/x,y.png 0\n\nhttp://a.org/2.png\tsensitive",
        "Logos\nSensitive;URL\nno;http://a.org/x,y.png\n1;http://a.org/2.png",
    ],
)
def test_a_list_of_addresses_keeps_its_flags(text):
    Path("list").write_text(text)
    found = [(each.name, each.is_sensitive) for each in read_addresses(Path("list"))]
    assert found == [("http://a.org/x,y.png", False), ("http://a.org/2.png", True)]


@pytest.mark.parametrize(
    "text", ["http://a.org/1.png maybe", "http://a.org/1.png,maybe", "url,sensitive\nhttp://a.org/1.png,maybe"]
)
def test_a_flag_that_is_unclear_is_refused(text):
    Path("list").write_text(text)
    with pytest.raises(ImpastoError, match="line"):
        list(read_addresses(Path("list")))


def test_the_best_declared_icon_is_taken_and_else_the_default(crawl):
    pages = {
        "/a": html(
            '<link rel=apple-touch-icon href=red><link rel=icon href=x.svg><LINK REL="Shortcut Icon" href="/blue">'
        ),
        "/b": html('<link rel="icon" sizes="64x64" href="red"><link rel="icon" sizes="32x32" href="blue">'),
        "/c": html(f'<link rel="icon" href="data:image/png;base64,{base64.b64encode(BLUE).decode()}">'),
        "/d": (302, {"Location": "/deep/page"}, b""),
        "/deep/page": html('<base href="/"><link rel="icon" href="blue">'),
        "/e": html('<link rel="icon" href="/gone"><link rel="icon" href="/a">'),
        "/red": RED,
        "/blue": BLUE,
        "/favicon.ico": RED,
    }
    with site(pages) as url:
        rows = crawl(*(f"{url}/{name}" for name in "abcdef"))
    assert [colour(row) for row in rows.itertuples()] == [(0, 0, 255)] * 4 + [(255, 0, 0)] * 2


def test_an_icons_32_px_frame_is_taken_and_else_its_largest():
    def best(*sides):
        frames = [Image.new("RGB", (side, side), (side, 0, 0)) for side in sides]
        data = encoded(frames[-1], "ICO", sizes=[frame.size for frame in frames], append_images=frames[:-1])
        return Image.open(io.BytesIO(finding.judge(data, "").png)).convert("RGB").getpixel((0, 0))[0]

    assert (best(16, 32, 64), best(16, 48, 64)) == (32, 64)


def test_every_entry_is_accounted_for_within_the_limits(crawl, monkeypatch):
    monkeypatch.setattr(finding, "MAX_PICTURE_BYTES", 1 << 20)
    Path("params.yaml").write_text("crawl: {site_seconds: 0.5}")
    pages = {
        "/robots.txt": b"User-agent: *\nDisallow: /secret",
        "/good": RED,
        "/secret": RED,
        "/flagged": RED,
        "/wide": encoded(noise(0)[:9]),
        "/text": b"hello",
        "/cut": encoded(noise(0))[:900],
        "/huge": bytes(2 << 20),
        "/slow": lambda: time.sleep(1) or (200, {}, RED),
        "/loop": (302, {"Location": "/loop"}, b""),
        "/file": (302, {"Location": "file:///picture.png"}, b""),
    }
    with site(pages, asked := []) as url:
        rows = crawl(
            *(f"{url}{path}{',1' * (path == '/flagged')}" for path in [*list(pages)[1:], "/good"]),
            "oops",
            kind="images",
        )
    assert list(rows.status + ": " + rows.reason) == [
        "saved: ",
        "failed: forbidden by robots.txt",
        "sensitive: ",
        "non-square: ",
        "unreadable: not a raster picture",
        "unreadable: damaged",
        "failed: larger than 1 MiB",
        "failed: too slow",
        "failed: too many redirects",
        "failed: not an http(s) address",
        "failed: the line names no address",
    ]
    assert not {"/secret", "/flagged"} & set(asked)
    assert "Listed again" in Path("crawl/report.txt").read_text()


@pytest.mark.parametrize("how", ["link", "redirect"])
@pytest.mark.parametrize(
    ("listed", "other"), [("127.0.0.1", "localhost"), ("localhost", "127.0.0.1"), ("localhost", "2130706433")]
)
def test_a_private_address_is_refused_unless_its_host_is_listed(how, listed, other, crawl):
    with site({"/icon": BLUE}, asked := []) as inner:
        target = f"{inner.replace('127.0.0.1', other)}/icon"
        pages = (
            {"/": html(f'<link rel="icon" href="{target}">')}
            if how == "link"
            else {"/favicon.ico": (302, {"Location": target}, b"")}
        )
        with site(pages) as outer:
            assert "No picture could be saved" in crawl(outer.replace("127.0.0.1", listed), status=2)
            assert not asked
            if other != "2130706433":
                rows = crawl(outer.replace("127.0.0.1", listed), inner.replace("127.0.0.1", other))
                assert colour(rows.iloc[0]) == (0, 0, 255)


def test_which_addresses_count_as_public():
    private = [
        "10.1.2.3",
        "169.254.1.1",
        "100.64.0.1",
        "0.0.0.0",
        "::1",
        "::ffff:127.0.0.1",
        "fe80::1%eth0",
        "64:ff9b::a00:1",
    ]
    assert [each for each in [*private, "9.9.9.9", "2620:fe::fe"] if fetching.is_public(each)] == [
        "9.9.9.9",
        "2620:fe::fe",
    ]


def test_a_rerun_fetches_only_what_is_new_or_may_have_passed(crawl, cli):
    pages = {"/a": RED, "/b": (503, {}, b""), "/d": BLUE}
    with site(pages, asked := []) as url:
        crawl(*(f"{url}/{name}" for name in "abc"), kind="images")
        pages["/b"], asked[:] = BLUE, []
        rows = crawl(*(f"{url}/{name}" for name in "abcd"), kind="images")
        assert set(asked) == {"/robots.txt", "/b", "/d"}
        assert list(rows.status) == ["saved", "saved", "failed", "saved"]
    cli("prune", "--all")
    assert list(crawl(f"{url}/a", f"{url}/b 1", kind="images").status) == ["saved", "sensitive"]
    assert len(list(Path("crawl/images").iterdir())) == 1


def test_the_real_favicons_are_all_accounted_for(shared, crawl, cli):
    with tarfile.open(shared / "data/favicons/favicons.tar.gz") as tar:
        files = [tar.extractfile(info).read() for info in tar if info.isfile()]
    manifest = list(csv.DictReader((shared / "data/favicons/manifest.csv").open()))
    pages = {f"/{i}/icon": data for i, data in enumerate(files)}
    pages |= {f"/{i}/": html('<link rel="icon" href="icon">') for i in range(len(files))}
    with site(pages) as url:
        rows = crawl(*(f"{i + 1},{url}/{i}/" for i in range(len(files))))
    not_square = sum("non-square" in row["traits"] for row in manifest)
    assert Counter(rows.status) == {"saved": len(manifest) - not_square - 2, "non-square": not_square, "unreadable": 2}
    cli("dataset", "build", "--images", "crawl", "--resolution", 32, "--clean", "--out", "d")
    data = Dataset("d")
    assert len(data) + len(data.manifest.dropped) == (rows.status == "saved").sum()
    assert len(data.manifest.dropped) == 61
    assert len(np.unique(data.images(range(len(data))).reshape(len(data), -1), axis=0)) == len(data)

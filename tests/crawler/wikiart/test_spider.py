"""The spider finds each painting's own page and image, or says why it could not."""

import json
from pathlib import Path

import pandas as pd
import pytest

from impasto_core.errors import ImpastoError
from sites import PICTURE, error, redirect


def found():
    return pd.read_parquet("out/metadata.parquet").set_index("painting")


def missing():
    return pd.read_parquet("out/missing.parquet").set_index("painting")["reason"].to_dict()


def test_every_painting_is_found_or_missing_with_a_reason(site, tmp_path):
    for slug in ("good", "private", "html", "no-image"):
        site.add_painting(slug)
    site.add_painting("blocked", image="/Content/images/FRAME-600x480.jpg")
    (tmp_path / "local.jpg").write_bytes(PICTURE)
    site.add_painting("local", image=(tmp_path / "local.jpg").as_uri())
    del site.replies["/images/no-image.jpg"]
    site.replies |= {
        "/robots.txt": b"User-agent: *\nDisallow: /en/a/private",
        "/images/html.jpg": b"<html>",
        "/en/a/broken": error(500),
        "/en/a/moved": redirect("/oops"),
        "/oops": (200, {"Content-Type": "text/html"}, b"<h1>Oops</h1>"),
    }
    reasons = {
        "a_gone": "page: HTTP 404",
        "a_private": "robots.txt",
        "a_html": "no picture",
        "a_no-image": "image: HTTP 404",
        "a_blocked": "blocked",
        "a_local": "offsite",
        "a_broken": "HTTP 500",
        "a_moved": "redirected",
        "a_../../escape": "not of the form",
        "nounderscore": "not of the form",
    }
    tally = site.crawl_paintings("a_good", "a_good", *reasons)

    assert (tally.found, sum(tally.missing.values())) == (1, len(reasons))
    assert missing().keys() == reasons.keys()
    for name, reason in missing().items():
        assert reasons[name] in reason
    row = found().loc["a_good"]
    assert (row.painter, list(row.styles), list(row.tags)) == ("Á & B", ["Pop"], ["T-1"])
    assert {path.name: path.read_bytes() for path in Path("out/images").iterdir()} == {"a_good.jpg": PICTURE}
    assert "/en/a/private" not in site.requests


def test_namesakes_get_their_own_pages(site):
    site.add_painting("x", image="/images/x(1).jpg")
    site.add_painting("x-1", image="/images/x.jpg")
    site.crawl_paintings("a_x", "a_x(1)", "a_x(2)")
    assert found()["title"].to_dict() == {"a_x": "x-1", "a_x(1)": "x"}
    assert "another painting" in missing()["a_x(2)"]


def test_a_renamed_page_is_found_by_redirect_or_in_the_painters_list(site):
    site.add_painting("moved-1900")
    site.add_painting("listed-1900", image="/images/listed(1).jpg")
    site.replies["/en/a/moved"] = redirect("/en/a/moved-1900")
    list_pages = [
        [{"image": "/images/z.jpg", "paintingUrl": "/en/a/z"}],
        [{"image": "/images/listed(1).jpg", "paintingUrl": "/en/a/listed-1900"}],
        None,
    ]
    for number, works in enumerate(list_pages, 1):
        site.replies[f"/en/a/mode/all-paintings?json=2&page={number}"] = json.dumps({"Paintings": works}).encode()
    site.crawl_paintings("a_moved", "a_listed(1)", "a_gone")
    assert found()["title"].to_dict() == {"a_listed(1)": "listed-1900", "a_moved": "moved-1900"}
    assert sum("all-paintings" in path for path in site.requests) == len(list_pages)


def test_too_many_missing_or_no_styles_is_an_error(site):
    for number in range(20):
        site.add_painting(f"p{number}", style="")
    with pytest.raises(ImpastoError, match="Too many"):
        site.crawl_paintings("a_p0", "a_gone", max_missing=0.4)
    with pytest.raises(ImpastoError, match="layout"):
        site.crawl_paintings(*(f"a_p{number}" for number in range(20)))

"""Real pages parse to their known values, and ArtEmis's names lead to their pages."""

import csv
import json
from dataclasses import asdict
from urllib.parse import urlsplit

import pytest

from impasto_crawler.sample.site import page
from impasto_crawler.wikiart.addresses import parse_works
from impasto_crawler.wikiart.pages import Page, parse_page

MENU = """<html><body><article><h3>News</h3><h5><a>Menu</a></h5><li><s>Style:</s><a>Decoy</a></li></article>
<img itemprop="image" src="/decoy.jpg"><div class="copyright-wrapper"><a class="copyright">Decoy</a></div>"""


def showing(url):
    return Page(
        title="", painter="", styles=[], genres=[], tags=[], rights=[], image_url=url, original_image_url=None, scans=[]
    )


def test_real_pages_parse_to_their_expected_values(shared):
    folder = shared / "data/wikiart"
    for name, expected in json.loads((folder / "expected.json").read_text()).items():
        html = (folder / name).read_text()
        is_whole_page = name.startswith("pages/")
        for text in [html, MENU + html + MENU] if is_whole_page else [html]:
            parsed = asdict(parse_page(text))
            known = [key for key in parsed if expected.get(key) is not None]
            assert {key: parsed[key] for key in known} == {key: expected[key] for key in known}
        if expected["artemis_name"]:
            (work,) = parse_works([expected["artemis_name"]])
            assert work.paths()[0] == urlsplit(expected["url"]).path
            assert work.is_shown_on(parse_page(html), work.paths()[0])


def test_real_names_lead_to_their_pages_unless_those_were_renamed(shared):
    with (shared / "data/wikiart/urls_2024.tsv").open() as file:
        rows = [row for row in csv.DictReader(file, delimiter="\t") if row["relation"] != "page_renamed"]
    assert len(rows) > 200
    for row in rows:
        (work,) = parse_works([row["artemis_name"]])
        assert work.paths()[0] == urlsplit(row["page_url"]).path
        assert work.is_shown_on(showing(row["image_url"]), work.paths()[0])


def test_a_page_among_menus_parses_to_its_own_values():
    _, _, body = page("/x.jpg", title="X", painter="Á & B", style="Pop", genre="g", tags=["T-1", "T-1", "u"])
    assert parse_page(MENU + body.decode() + MENU) == Page(
        title="X",
        painter="Á & B",
        styles=["Pop"],
        genres=["g"],
        tags=["T-1", "u"],
        rights=["Synthetic, drawn by Impasto"],
        image_url="/x.jpg!Large.png",
        original_image_url="/x.jpg",
        scans=[],
    )


def test_other_pages_are_no_paintings():
    assert parse_page(MENU) is None


@pytest.mark.parametrize(
    ("name", "path"),
    [
        ("claude-monet_not_detected_212144", "/en/claude-monet/not_detected_212144"),
        ("m.c.-escher_eye", "/en/m-c-escher/eye"),
        ("georgia-o'keeffe_iris(2)", "/en/georgia-o-keeffe/iris"),
        ("andrã©-lhote_rugby", "/en/andr-lhote/rugby"),
        ("andra\u0303©-lhote_rugby", "/en/andr-lhote/rugby"),
        ("joaquã\xadn-sorolla_beach", "/en/joaqu-n-sorolla/beach"),
        ("marevna-(marie-vorobieff)_goat", "/en/marevna-marie-vorobieff/goat"),
        ("a_b?c#d", "/en/a/b%3Fc%23d"),
    ],
)
def test_an_odd_name_maps_to_its_page(name, path):
    assert parse_works([name])[0].paths()[0] == path


@pytest.mark.parametrize(
    ("file", "owners"), [("x", [True, False]), ("x(1)", [False, True]), ("renamed", [True, False])]
)
def test_a_page_belongs_to_one_of_two_namesakes(file, owners):
    shown = showing(f"https://uploads1.example/images/a/{file}.jpg!Large.jpg")
    assert [work.is_shown_on(shown, "/en/a/x") for work in parse_works(["a_x", "a_x(1)"])] == owners

"""The Create view and the large view of a picture."""

import shlex
import threading

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect

from comparisons import BLUE, RED
from impasto.studio.pictures import encoder
from impasto_core.errors import ImpastoError
from studio_page import FIRST, assert_shows, button, inspect_seed, run_shown_python, settle, slider


def add_field(page, field):
    """Load the page again, as if its model had one more field."""

    def extend(route):
        about = route.fetch().json()
        about["fields"].append(field)
        route.fulfill(json=about)

    page.route("**/about", extend)
    page.reload()
    settle(page)


def test_pictures_follow_every_control_and_the_shown_code_makes_them(page, model, cli):
    page.get_by_label("Search style").fill("re")
    page.keyboard.press("Enter")
    button(page, "Blue").click()
    slider(page, "Blue").fill("0.25")
    slider(page, "Variety").fill("1")
    slider(page, "awe").fill("0.5")
    button(page, "tree").click()
    conditions = {"style": {"Red": 1, "Blue": 0.25}, "emotion": {"awe": 0.5}, "tags": "tree"}
    (expected,) = model.generate(0, conditions, psi=1)
    assert_shows(page, FIRST, expected)

    inspect_seed(page, 0)
    assert np.array_equal(run_shown_python(page), expected)
    button(page, "Copy the command").click()
    expect(page.locator("#inspector-note")).to_have_text("Copied.")
    _impasto, *arguments = shlex.split(page.evaluate("navigator.clipboard.readText()"))
    cli(*arguments)
    assert np.array_equal(Image.open("pictures/seed0000.png"), expected)


def test_any_clears_a_field_for_good(page, model):
    button(page, "Red").click()
    slider(page, "awe").fill("0.5")
    button(page, "tree").click()
    for field in ("style", "emotion", "tags"):
        button(page, f"Any {field}").click()

    expect(button(page, "Red")).to_have_attribute("aria-pressed", "false")
    expect(slider(page, "awe")).to_have_value("0")
    expect(page.get_by_role("textbox", name="tags")).to_have_value("")
    button(page, "Blue").click()
    assert_shows(page, FIRST, model.generate(0, BLUE)[0])


def test_enter_in_a_search_picks_the_exact_value(page):
    add_field(page, {"name": "school", "kind": "category", "values": ["New_Realism", "Realism_Now", "Réalism"]})
    page.get_by_label("Search school").fill("realism")
    page.keyboard.press("Enter")

    expect(page.get_by_role("group", name="school").get_by_role("button", pressed=True)).to_have_text(["Réalism"])


def test_markup_stays_text_and_long_labels_are_shown_whole(page):
    long_name = "an emotion whose name goes on for much longer than its column is wide"
    add_field(page, {"name": "<i>f</i>", "kind": "distribution", "values": ["<b>x</b>", long_name]})
    slider(page, "<b>x</b>").fill("1")

    expect(page.get_by_role("alert")).to_contain_text("There is no field '<i>f</i>'")
    assert page.locator("#controls b, #controls i, #notices i").count() == 0
    assert page.get_by_text(long_name).evaluate("label => label.scrollWidth <= label.clientWidth")


def test_a_double_click_on_a_picture_presses_nothing_in_the_dialog_that_opens(page):
    inspect_seed(page, 0)
    refine_button = button(page, "Refine").bounding_box()
    page.keyboard.press("Escape")

    page.mouse.dblclick(refine_button["x"] + 20, refine_button["y"] + 15)

    settle(page)
    expect(page.get_by_role("dialog", name="Picture")).to_be_visible()
    assert "#create" in page.url


@pytest.mark.parametrize("is_offline", [False, True])
def test_the_first_typed_text_says_what_it_waits_for_and_blocks_nothing(page, model, monkeypatch, is_offline):
    is_downloaded = threading.Event()

    def download(name, text):
        is_downloaded.wait()
        if is_offline:
            raise ImpastoError("The text encoder could not be loaded.")

    monkeypatch.setattr(encoder, "embed_one", download)
    sentence = page.get_by_role("textbox", name="utterance")
    sentence.fill("a calm sea")
    expect(page.locator("#waiting")).to_contain_text("Loading the text encoder")
    button(page, "Any utterance").click()
    button(page, "Red").click()
    assert_shows(page, FIRST, model.generate(0, RED)[0])

    sentence.fill("a calm sea")
    expect(page.locator("#waiting")).to_contain_text("Loading the text encoder")
    is_downloaded.set()
    expect(page.locator("#waiting")).to_be_hidden()
    if is_offline:
        expect(page.get_by_role("alert")).to_contain_text("could not be loaded")
    else:
        assert_shows(page, FIRST, model.generate(0, RED | {"utterance": "a calm sea"})[0])

"""Every screen passes axe-core's checks and fits a phone, and the keyboard alone reaches everything."""

from pathlib import Path

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from comparisons import largest_difference
from impasto.studio.endpoints import judging
from studio_page import CENTRE, PHONE, button, go_to, inspect_seed, settle, shown, slider

MOST_TAB_PRESSES = 80


def screens(page):
    """Bring up each view and dialog with something in it, and yield its name."""
    button(page, "Red").click()
    button(page, "Blue").click()
    yield "create"
    inspect_seed(page, 0)
    button(page, "Keep").click()
    yield "large view"
    button(page, "Refine").click()
    slider(page, "Strength").fill("1")
    button(page, "Confirm").click()
    page.get_by_label("Kind of variation").select_option(label="Transfer to another tags")
    button(page, "Colours").click()
    yield "refine"
    button(page, "Learn from examples…").click()
    button(page, "Example 1, unmarked").click()
    page.get_by_role("textbox", name="Name").fill("mine")
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("on each side")
    yield "marking, with an error"
    page.keyboard.press("Escape")
    button(page, "Add these steps to the timeline").click()
    yield "timeline"
    for view in ("Invert", "Keep"):
        go_to(page, view)
        yield view
    go_to(page, "Judge")
    button(page, "Start a review").click()
    expect(page.locator("#asked")).to_be_visible()
    yield "judge"


@pytest.mark.parametrize(("colours", "size"), [("light", {"width": 1100, "height": 720}), ("dark", PHONE)])
def test_no_screen_has_a_finding_or_is_wider_than_the_window(page, colours, size, monkeypatch):
    monkeypatch.setattr(judging, "REVIEW_PICTURES", 2)
    page.emulate_media(color_scheme=colours)
    page.set_viewport_size(size)

    for name in screens(page):
        settle(page)
        results = Axe().run(page)
        assert results.violations_count == 0, f"{name}: {results.generate_report()}"
        assert page.evaluate("document.documentElement.scrollWidth") <= size["width"], name


def tab_to(page, control, key="Tab"):
    """Press Tab until a control has the focus."""
    settle(page)
    handle = control.element_handle()
    for _ in range(MOST_TAB_PRESSES):
        if handle.evaluate("control => control === document.activeElement"):
            return
        page.keyboard.press(key)
    pytest.fail(f"The keyboard does not reach {control}.")


def press(page, control, key="Tab"):
    """Move the focus to a control, forwards or with another `key`, and press Enter."""
    tab_to(page, control, key)
    page.keyboard.press("Enter")


def follow_link(page, view):
    press(page, page.get_by_role("navigation").get_by_role("link", name=view), "Shift+Tab")


def test_a_whole_pass_needs_only_the_keyboard(page, model, monkeypatch):
    monkeypatch.setattr(judging, "REVIEW_PICTURES", 1)

    tab_to(page, slider(page, "Variety"))
    page.keyboard.press("End")
    tab_to(page, page.get_by_label("Search style"))
    page.keyboard.type("red\n")
    press(page, button(page, "Seed 8"), "Shift+Tab")
    press(page, button(page, "Refine"))
    start = shown(page, CENTRE)
    assert largest_difference(start, model.generate(8, {"style": "Red"}, psi=1.5)[0]) <= 1

    press(page, button(page, "Variation 2"))
    press(page, button(page, "Confirm"))
    expect(button(page, "Variation 1")).to_be_focused()
    press(page, button(page, "Learn from examples…"))
    press(page, button(page, "Example 1, unmarked"))
    press(page, button(page, "Example 2, unmarked"))
    page.keyboard.press("Space")
    tab_to(page, page.get_by_role("textbox", name="Name"))
    page.keyboard.type("mine\n")
    tab_to(page, slider(page, "mine"), "Shift+Tab")
    page.keyboard.press("End")
    press(page, button(page, "Confirm"), "Shift+Tab")
    end = shown(page, CENTRE)
    assert largest_difference(start, end) > 0

    press(page, button(page, "Current picture"))
    press(page, button(page, "Keep"))
    expect(page.locator("#inspector-note")).to_contain_text("Kept as")
    page.keyboard.press("Escape")
    expect(button(page, "Current picture")).to_be_focused()
    press(page, button(page, "Add these steps to the timeline"))
    press(page, button(page, "Remove key 2"))
    press(page, button(page, "Make the video"))
    expect(page.locator("#player")).to_be_visible()
    with page.expect_download():
        press(page, page.get_by_role("link", name="Download the video"))

    follow_link(page, "Keep")
    press(page, page.get_by_role("button", name="Open "))
    assert largest_difference(shown(page, "#large"), end) <= 1
    page.keyboard.press("Escape")
    follow_link(page, "Invert")
    with page.expect_file_chooser():
        press(page, page.locator("#file"))
    follow_link(page, "Judge")
    press(page, button(page, "Start a review"))
    expect(button(page, "Yes Y")).to_be_focused()
    with page.expect_response("**/answer"):
        page.keyboard.press("y")
    assert ",y" in Path("reviews", model.card.fingerprint, "answers.csv").read_text()

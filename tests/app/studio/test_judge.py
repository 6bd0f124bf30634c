"""The Judge view: the review, and the training pictures."""

import shutil
from pathlib import Path

import pytest
from playwright.sync_api import expect

from impasto.studio.endpoints import judging
from studio_page import button, go_to, inspect_seed, settle


@pytest.fixture
def answers(page, model, monkeypatch):
    """The file of answers of a review of two pictures, which the page has just started."""
    monkeypatch.setattr(judging, "REVIEW_PICTURES", 2)
    go_to(page, "Judge")
    button(page, "Start a review").click()
    expect(page.locator("#asked")).to_contain_text("1. Does it match")
    return Path("reviews", model.card.fingerprint, "answers.csv")


def answer(page, key):
    with page.expect_response("**/answer"):
        page.keyboard.press(key)


def test_each_answer_is_saved_beside_those_from_a_spreadsheet(page, answers):
    answer(page, "n")
    header, first, second, *rest = answers.read_text().splitlines()
    assert first.endswith(",n")
    answers.write_text("\n".join([f"{header},note", f"{first},<b>x</b>", second, *(f"{line}y" for line in rest)]))

    page.reload()
    expect(page.locator("#asked")).to_contain_text("2. Does it match")
    answer(page, "y")

    expect(page.locator("#review-state")).to_contain_text("All answered")
    assert "<b>x</b>" in answers.read_text()


def test_skipped_questions_are_offered_again(page, answers):
    question_count = len(answers.read_text().splitlines()) - 1
    answer(page, "y")
    page.keyboard.press("ArrowRight")
    for _ in range(question_count - 2):
        answer(page, "y")

    expect(page.locator("#asked")).to_contain_text("2. Does it match")
    answer(page, "y")
    expect(page.locator("#review-state")).to_contain_text("e_qual is 1.00")


def test_keys_answer_no_question_that_is_off_the_screen(page, answers):
    page.set_viewport_size({"width": 400, "height": 500})
    page.locator("#items figure").last.scroll_into_view_if_needed()
    expect(page.locator("#questioned")).not_to_be_in_viewport()
    page.keyboard.press("n")
    go_to(page, "Create")
    page.keyboard.press("n")
    go_to(page, "Judge")

    page.locator("#asked").scroll_into_view_if_needed()
    answer(page, "y")

    given = [line.rpartition(",")[2] for line in answers.read_text().splitlines()[1:]]
    assert "".join(given) == "y"


def test_a_cloned_review_shows_its_pictures_from_any_working_directory(page, answers, server, monkeypatch):
    answers = answers.absolute()
    shutil.rmtree(answers.parent / "pictures")
    monkeypatch.chdir("models")
    server.restart("main")

    page.reload()
    expect(page.locator("#questioned")).to_have_js_property("naturalWidth", 32)
    answer(page, "n")

    assert answers.read_text().splitlines()[1].endswith(",n")


def test_training_pictures_are_shown_by_value_and_by_nearness(page):
    go_to(page, "Judge")
    expect(page.locator("#items figure")).to_have_count(24)
    page.get_by_label("Field to browse").select_option("style")
    settle(page)
    page.get_by_label("Value", exact=True).select_option("Blue")
    expect(page.locator("#items figcaption")).to_have_text([f"p{index:02d}" for index in range(2, 24, 2)])
    expect(page.locator("#items img").first).to_have_js_property("naturalWidth", 32)

    go_to(page, "Create")
    inspect_seed(page, 1)
    button(page, "Nearest training pictures").click()
    expect(page.locator("#nearest figure")).to_have_count(8)

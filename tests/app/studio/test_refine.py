"""The Refine view: its edits, its history and its directions."""

from pathlib import Path

import pytest
from playwright.sync_api import expect

from comparisons import BLUE, RED, largest_difference
from impasto import edit
from impasto.directions import Direction
from impasto.sliders import principal_directions
from studio_page import (
    CENTRE,
    assert_shows,
    button,
    held_back,
    picture_of,
    refine_seed,
    run_shown_python,
    settle,
    shown,
    slider,
)


def choose_mode(page, label):
    page.get_by_label("Kind of variation").select_option(label=label)
    settle(page)


def choose_variation(page, number):
    settle(page)
    page.get_by_role("button", name=f"Variation {number}").click()


def learn_direction(page, name):
    button(page, "Learn from examples…").click()
    button(page, "Example 1, unmarked").click()
    button(page, "Example 2, unmarked").dblclick()
    page.get_by_role("textbox", name="Name").fill(name)
    page.keyboard.press("Enter")
    expect(slider(page, name)).to_be_visible()


@pytest.mark.parametrize("architecture", ["stylegan", "logo"])
def test_every_edit_can_be_confirmed_and_the_shown_python_repeats_them_all(page, server, logo_model, architecture):
    if architecture == "logo":
        server.restart(logo_model.path)
        page.goto(server.url)
    refine_seed(page, 2)
    start = shown(page, CENTRE)
    choose_variation(page, 3)
    assert_shows(page, CENTRE, shown(page, "#variations .tile:nth-child(3) img"))
    slider(page, "Amount").fill("0.9")
    button(page, "Confirm").click()
    choose_mode(page, "Transfer to another style")
    choose_variation(page, 1)
    button(page, "Confirm").click()
    slider(page, "Strength").fill("1")
    button(page, "Confirm").click()
    learn_direction(page, "brighter")
    slider(page, "brighter").fill("-1.5")
    button(page, "Confirm").click()
    page.locator("#layer-groups button").first.click()
    slider(page, "Slider 2").fill("1")
    button(page, "Confirm").click()
    end = shown(page, CENTRE)

    button(page, "Current picture").click()
    assert largest_difference(run_shown_python(page), end) <= 1
    assert page.locator("#python").text_content().count("latent = ") == 6
    assert largest_difference(start, end) > 0


def test_every_edit_works_with_every_kind_of_field(page, model):
    ends = {
        "style": ("Red", "Blue"),
        "emotion": ("fear", "awe"),
        "tags": ("tree", "sky"),
        "utterance": ("joy", "woe"),
    }
    (latent,) = model.latents(0)
    refine_seed(page, 0)

    for field, (source, target) in ends.items():
        is_typed = field in ("tags", "utterance")
        choose_mode(page, f"Nearby, across {field}")
        choose_variation(page, 1)
        assert_shows(page, CENTRE, shown(page, "#variations .tile:first-child img"))

        choose_mode(page, f"Transfer to another {field}")
        if field == "utterance":
            page.get_by_label("Move towards").fill(target)
        caption = "100%" if field == "utterance" else target
        page.locator("#variations:not(.stale)").get_by_role("button", name=caption).first.click()
        assert_shows(page, CENTRE, picture_of(model, edit.transfer(latent, {field: target})))

        page.get_by_label("Field to slide along").select_option(field)
        for name, value in (("From", source), ("To", target)):
            control = page.get_by_label(name, exact=True)
            if is_typed:
                control.fill(value)
                control.press("Enter")
            else:
                control.select_option(value)
        slider(page, "Strength").fill("2")
        direction = Direction.between(model, {field: source}, {field: target})
        assert_shows(page, CENTRE, picture_of(model, edit.shift(latent, direction, 2)))
        expect(page.get_by_role("alert")).to_have_count(0)


def test_a_transfer_after_a_slide_goes_from_the_slid_picture_to_the_asked_value(page, model):
    button(page, "Blue").click()
    refine_seed(page, 0)
    page.get_by_label("From", exact=True).select_option("Blue")
    page.get_by_label("To", exact=True).select_option("Red")
    slider(page, "Strength").fill("1")
    button(page, "Confirm").click()
    slid = shown(page, CENTRE)
    choose_mode(page, "Transfer to another style")

    for conditions in (BLUE, RED):
        page.get_by_role("button", name=f"{conditions['style']} 100%").click()
        assert_shows(page, CENTRE, model.generate(0, conditions)[0])
    slider(page, "Amount").fill("0")
    assert_shows(page, CENTRE, slid)


def test_undo_drops_a_preview_first_and_counts_every_quick_press(page):
    refine_seed(page, 0)
    pictures = [shown(page, CENTRE)]
    for _ in range(3):
        slider(page, "Strength").fill("0.3")
        button(page, "Confirm").click()
        pictures.append(shown(page, CENTRE))
    assert largest_difference(pictures[1], pictures[2]) > 1

    slider(page, "Strength").fill("-2")
    button(page, "Undo").click()
    assert_shows(page, CENTRE, pictures[3])
    expect(slider(page, "Strength")).to_have_value("0")

    with held_back(page, "draw"):
        slider(page, "Strength").fill("-2")
        button(page, "Confirm").click()
        button(page, "Undo").dblclick()
        page.keyboard.press("Control+Z")
    assert_shows(page, CENTRE, pictures[1])
    page.keyboard.press("Control+Shift+Z")
    assert_shows(page, CENTRE, pictures[2])


def test_a_direction_takes_any_script_and_renaming_or_deleting_it_changes_no_picture(page, server):
    refine_seed(page, 0)
    learn_direction(page, "नीला")
    slider(page, "नीला").fill("3")
    button(page, "Confirm").click()
    moved = shown(page, CENTRE)

    button(page, "Rename or delete नीला").click()
    page.get_by_label("New name").fill("青い (2)")
    page.keyboard.press("Enter")
    expect(slider(page, "青い (2)")).to_be_visible()
    assert Path("models/main.directions/青い (2).json").exists()

    button(page, "Rename or delete 青い (2)").click()
    button(page, "Delete").click()
    expect(slider(page, "青い")).to_have_count(0)
    server.restart()
    page.reload()
    assert_shows(page, CENTRE, moved)
    button(page, "Current picture").click()
    assert largest_difference(run_shown_python(page), moved) <= 1


def test_a_principal_direction_has_a_strip_and_a_slider_and_can_be_saved(page, model):
    (latent,) = model.latents(0, RED)
    direction = principal_directions(model, RED, "fine")[1]
    button(page, "Red").click()
    refine_seed(page, 0)

    button(page, "Colours").click()
    last_of_second_strip = "#principal > :nth-child(2) img:last-child"
    assert_shows(page, last_of_second_strip, picture_of(model, edit.shift(latent, direction, 2)))
    slider(page, "Slider 2").fill("-1")
    assert_shows(page, CENTRE, picture_of(model, edit.shift(latent, direction, -1)))

    button(page, "Save Slider 2").click()
    page.keyboard.type("warmer\n")
    slider(page, "warmer").fill("2")
    assert_shows(page, CENTRE, picture_of(model, edit.shift(latent, direction, 2)))

"""A page that stays open while its model is trained again."""

import shutil
from pathlib import Path

import torch
from PIL import Image
from playwright.sync_api import expect

import impasto
from comparisons import RED, largest_difference
from impasto.provenance import read_record
from impasto_training.storage.history import replacing_model
from impasto_training.train import train
from makers import tiny_settings
from studio_page import (
    CENTRE,
    FIRST,
    assert_shows,
    button,
    go_to,
    keep_seed,
    look_for_new_model,
    refine_seed,
    run_shown_python,
    settle,
)


def replace_model(new_model):
    """Put another model where the studio's was, and leave no copy of that."""
    shutil.rmtree("models/main")
    shutil.copytree(new_model.path, "models/main")


def test_the_page_keeps_its_model_until_the_user_chooses_the_new_one(page, model, logo_model):
    button(page, "Red").click()
    slider_of_a_lost_field = page.get_by_role("slider", name="awe")
    replace_model(logo_model)
    look_for_new_model(page)
    expect(page.locator("#model-changed")).to_contain_text("There is a newer model")

    keep_seed(page, 0)
    (favourite,) = Path("models/main.favourites").iterdir()
    assert read_record(favourite).model == model.card.fingerprint

    slider_of_a_lost_field.fill("1")
    with page.expect_event("load"):
        button(page, "Use the new model").click()
    assert_shows(page, FIRST, logo_model.generate(0, RED)[0])
    expect(slider_of_a_lost_field).to_have_count(0)
    expect(page.locator("#model-changed")).to_be_hidden()

    go_to(page, "Keep")
    with page.expect_event("load"):
        page.get_by_role("button", name="Open ").click()
    assert_shows(page, "#large", model.generate(0, RED)[0])


def test_refined_work_waits_with_the_model_that_it_belongs_to(page, model, logo_model):
    refine_seed(page, 3)
    replace_model(logo_model)
    look_for_new_model(page)
    button(page, "Stay with the earlier one").click()
    expect(page.locator("#model-changed")).to_be_hidden()

    with page.expect_event("load"):
        page.get_by_label("Model", exact=True).select_option(logo_model.card.fingerprint)
    expect(page.locator("#nothing-to-refine")).to_be_visible()
    settle(page)
    with page.expect_event("load"):
        page.get_by_label("Model", exact=True).select_option(model.card.fingerprint)
    assert_shows(page, CENTRE, model.generate(3)[0])


def test_nothing_is_kept_or_answered_under_another_model_when_the_own_is_gone(page, server, logo_model):
    button(page, "Seed 0").click()
    settle(page)
    replace_model(logo_model)
    server.restart()

    button(page, "Keep").click()
    expect(page.get_by_role("alert")).to_contain_text("is no longer here")
    assert not Path("models/main.favourites").exists()

    page.reload()
    expect(page.locator("#model-changed")).to_contain_text("no longer here")
    button(page, "Use the new model").click()
    assert_shows(page, FIRST, logo_model.generate(0)[0])


def test_a_tab_left_open_over_a_training_and_a_restart_keeps_the_picture_that_it_shows(page, server, model, logo_model):
    button(page, "Seed 0").click()
    settle(page)
    with replacing_model(Path("models/main")):
        replace_model(logo_model)
    server.restart()

    button(page, "Keep").click()
    expect(page.locator("#inspector-note")).to_contain_text("Kept as")
    (favourite,) = Path("models/main.favourites").iterdir()
    assert largest_difference(Image.open(favourite), model.generate(0)[0]) <= 1

    page.reload()
    assert largest_difference(run_shown_python(page), model.generate(0)[0]) <= 1
    expect(page.locator("#model-changed")).to_contain_text("There is a newer model")


def test_the_page_follows_a_run_and_can_return_to_a_snapshot(page, server, gallery):
    def train_until(kimg):
        train(
            tiny_settings(recipe="stylegan2-ada", kimg=kimg),
            gallery.path,
            Path("models/run"),
            Path("reports"),
            False,
            torch.device("cpu"),
        )
        look_for_new_model(page)
        return impasto.load("models/run", "cpu")

    first = train_until(0.004)
    server.restart("models/run@latest")
    page.goto(server.url)
    settle(page)
    chosen_model = page.get_by_label("Model", exact=True)

    second = train_until(0.008)
    button(page, "Follow the run").click()
    expect(chosen_model).to_have_value(second.card.fingerprint)
    third = train_until(0.012)
    expect(chosen_model).to_have_value(third.card.fingerprint)
    assert_shows(page, FIRST, third.generate(0)[0])

    chosen_model.select_option(first.card.fingerprint)
    expect(button(page, "Stop following")).to_be_hidden()
    assert_shows(page, FIRST, first.generate(0)[0])

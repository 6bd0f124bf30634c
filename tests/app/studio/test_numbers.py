"""Number fields in the studio, of which the shape of a picture is one."""

import shlex
from pathlib import Path

import pytest
import torch
from PIL import Image
from playwright.sync_api import expect

import impasto
from comparisons import largest_difference
from impasto import edit
from impasto.directions import Direction
from impasto_training.train import train
from makers import build_dataset, noise, tiny_settings, write_csv
from studio_page import (
    CENTRE,
    FIRST,
    assert_shows,
    button,
    downloaded,
    inspect_seed,
    picture_of,
    refine_seed,
    settle,
    shown,
    slider,
)


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    """A model of pictures from 1850 to 1920, whose shapes go from 1:2 to 2:1."""
    folder = tmp_path_factory.mktemp("numbers")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        Path("images").mkdir()
        rows = [["file", "year"]]
        for index, width in enumerate((32, 40, 48, 64, 80, 96, 112, 128)):
            Image.fromarray(noise(index)).resize((width, 64)).save(f"images/p{index}.png")
            rows.append([f"p{index}", 1850 + 10 * index])
        dataset = build_dataset(metadata=write_csv("years.csv", rows), fields={"year": "number"})
        train(
            tiny_settings(recipe="stylegan2-ada", kimg=0.008),
            dataset.path,
            Path("model"),
            Path("reports"),
            False,
            torch.device("cpu"),
        )
    return impasto.load(folder / "model", "cpu")


@pytest.fixture(scope="module")
def model_folder(model):
    """The server gets this model in place of the shared one."""
    return model.path


def test_a_number_has_a_slider_and_a_shape_has_its_usual_ratios(page, model, cli):
    expect(slider(page, "year")).to_have_attribute("aria-valuetext", "any")
    slider(page, "year").fill("1861")
    button(page, "3:2").click()
    (expected,) = model.generate(0, {"year": 1861}, aspect="3:2")
    assert shown(page, FIRST).shape == (32, 48, 3)
    assert_shows(page, FIRST, expected)

    inspect_seed(page, 0)
    _impasto, *arguments = shlex.split(page.locator("#command").text_content())
    cli(*arguments)
    assert largest_difference(Image.open("pictures/seed0000.png"), expected) <= 1

    png = downloaded(page, "Download PNG")
    page.keyboard.press("Escape")
    button(page, "Any year").click()
    page.locator("#file").set_input_files(png)
    button(page, "Close").click()
    expect(slider(page, "year")).to_have_value("1861")
    expect(button(page, "3:2")).to_have_attribute("aria-pressed", "true")


def test_every_edit_works_with_a_number(page, model):
    (latent,) = model.latents(0)
    refine_seed(page, 0)
    mode = page.get_by_label("Kind of variation")

    mode.select_option(label="Nearby, across year")
    settle(page)
    button(page, "Variation 1").click()
    assert_shows(page, CENTRE, shown(page, "#variations .tile:first-child img"))

    mode.select_option(label="Transfer to another year")
    button(page, "Variation 8 1920").click()
    assert_shows(page, CENTRE, picture_of(model, edit.transfer(latent, {"year": 1920})))

    page.get_by_label("Field to slide along").select_option("year")
    slider(page, "Strength").fill("2")
    direction = Direction.between(model, {"year": 1850}, {"year": 1920})
    assert_shows(page, CENTRE, picture_of(model, edit.shift(latent, direction, 2)))

    mode.select_option(label="Transfer to another aspect")
    page.get_by_label("Move towards").fill("2:3")
    button(page, "Variation 1 100%").click()
    assert shown(page, CENTRE).shape == (48, 32, 3)

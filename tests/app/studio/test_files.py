"""Files that leave and enter the page: favourites, downloads, and pictures to open or invert."""

from pathlib import Path

from PIL import Image
from playwright.sync_api import expect

import impasto
from comparisons import largest_difference
from impasto import edit
from impasto.boards import open_pictures, save_pictures
from impasto.studio.endpoints import uploads
from makers import encoded, noise
from studio_page import (
    CENTRE,
    FIRST,
    assert_shows,
    button,
    downloaded,
    go_to,
    inspect_seed,
    keep_seed,
    picture_of,
    run_shown_python,
    settle,
    shown,
    slider,
    upload,
)

FAVOURITES = Path("models/main.favourites")


def test_a_downloaded_png_restores_the_controls(page, model):
    button(page, "Red").click()
    inspect_seed(page, 5)
    page.get_by_label("Size of the download").select_option("1024")
    png = downloaded(page, "Download PNG")
    assert Image.open(png).size == (1024, 1024)
    page.keyboard.press("Escape")
    button(page, "Start afresh").click()

    page.locator("#file").set_input_files(png)

    expect(page.get_by_role("dialog", name="Picture")).to_be_visible()
    assert_shows(page, FIRST, model.generate(5, {"style": "Red"})[0])


def test_pngs_from_python_open_however_their_conditions_were_spelt(page, model):
    (latent,) = model.latents(7, {"STYLE": "red:80,blue:20", "tags": ["tree", "sky"], "genre": "*"}, psi=0.5)
    (edited,) = edit.vicinity(latent, 1)
    save_pictures(model, [(Path("seed.png"), latent), (Path("edited.png"), edited)])

    page.locator("#file").set_input_files("seed.png")
    button(page, "Close").click()
    expect(slider(page, "Blue")).to_have_value("0.25")
    assert_shows(page, FIRST, picture_of(model, latent))

    page.locator("#file").set_input_files("edited.png")
    expect(button(page, "Current picture")).to_be_visible()
    assert_shows(page, CENTRE, picture_of(model, edited))


def test_a_favourite_works_under_any_name(page, model):
    keep_seed(page, 4)
    (path,) = FAVOURITES.iterdir()
    name = "(été) #1, 100% 'best'?.PNG"
    path.rename(FAVOURITES / name)
    keep_seed(page, 4)
    go_to(page, "Keep")

    expect(page.locator("#favourites img")).to_have_js_property("naturalWidth", 32)
    button(page, f"Open {name}").click()
    assert_shows(page, "#large", model.generate(4)[0])
    page.keyboard.press("Escape")
    button(page, f"Remove {name}").click()
    expect(page.locator("#no-favourites")).to_be_visible()
    assert (FAVOURITES / "removed" / name).exists()


def test_a_double_click_on_remove_removes_one(page):
    for seed in range(3):
        keep_seed(page, seed)
    go_to(page, "Keep")

    page.get_by_role("button", name="Remove").first.click()
    expect(page.locator("#favourites figure")).to_have_count(2)
    page.mouse.down(click_count=2)
    page.mouse.up(click_count=2)
    go_to(page, "Create")
    go_to(page, "Keep")

    assert len(list(FAVOURITES.glob("*.png"))) == 2


def test_an_inversion_can_be_watched_stopped_reloaded_and_refined(page, model):
    upload(page, "<b>x</b>.txt", b"words")
    expect(page.get_by_role("alert")).to_contain_text("<b>x</b>.txt is not a JPEG")

    upload(page, "mine.jpg", encoded(noise(0, 80), "JPEG"))
    expect(page.locator("#distance")).to_contain_text("Step")
    expect(page.get_by_role("alert")).to_have_count(0)
    button(page, "Stop").click()
    expect(button(page, "Stop")).to_be_disabled()
    assert page.locator("#progress").evaluate("bar => bar.position") < 1
    likeness = shown(page, "#likeness")

    upload(page, "notes.txt", b"words")
    expect(page.get_by_role("alert")).to_contain_text("notes.txt is not")
    page.reload()
    assert_shows(page, "#likeness", likeness)
    button(page, "Refine this").click()
    expect(button(page, "Variation 8")).to_be_visible()
    settle(page)
    assert_shows(page, CENTRE, likeness)


def test_tuning_goes_on_with_a_model_of_its_own_that_edits_accept(page, model, server, monkeypatch):
    monkeypatch.setattr(uploads, "INVERSION_STEPS", 5)
    monkeypatch.setattr(uploads, "TUNING_STEPS", 5)
    upload(page, "mine.png", encoded(noise(0)))
    expect(page.locator("#distance")).to_contain_text("Step 5 of 5")

    button(page, "Make it faithful").click()

    expect(button(page, "Current picture")).to_be_visible()
    expect(page.locator("#version option:checked")).to_have_text("Tuned to mine")
    tuned = impasto.load("models/main.tuned/mine", "cpu")
    (latent,) = open_pictures(tuned, next(tuned.beside("favourites").iterdir()))
    assert_shows(page, CENTRE, picture_of(tuned, latent))

    server.restart()
    page.reload()
    button(page, "Variation 1").click()
    edited = shown(page, CENTRE)
    button(page, "Current picture").click()
    assert largest_difference(run_shown_python(page), edited) <= 1

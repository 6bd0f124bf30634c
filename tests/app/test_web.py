"""The studio's five flows in a real Chromium, on a StyleGAN2 and on a logo model."""

import base64
import http.client
import io
import json
import shlex
import shutil
import subprocess
import sys
from contextlib import chdir, contextmanager
from pathlib import Path
from types import SimpleNamespace

import av
import numpy as np
import pytest
import torch
from PIL import Image
from playwright.sync_api import expect, sync_playwright

import impasto
from impasto_evaluation.review import read_e_qual
from impasto_training.train import train
from makers import TINY_LOGO, encoded, noise, tiny_settings

expect.set_options(timeout=20_000)
PARAMS = {"evaluate": {"features": {"size": 28}, "copies": {"samples": 1}}}


@contextmanager
def running(folder, dataset):
    command = [
        sys.executable,
        "-m",
        "impasto",
        "studio",
        "model",
        "--port",
        "0",
        "--dataset",
        dataset,
        "--device",
        "cpu",
    ]
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield next(word for word in process.stdout.readline().split() if word.startswith("http"))
        finally:
            process.terminate()


@pytest.fixture(scope="module", params=["stylegan2-ada", "iwgan-lc"])
def studio(request, tmp_path_factory, gallery, model_folder):
    with chdir(folder := tmp_path_factory.mktemp("studio")):
        Path("params.yaml").write_text(json.dumps(PARAMS))
        if request.param == "stylegan2-ada":
            shutil.copytree(model_folder, "model")
        else:
            settings = tiny_settings(
                recipe=request.param, logo=TINY_LOGO, conditions=["style", "genre"], kimg=0.4, learning_rate=0.003
            )
            train(settings, gallery.path, Path("model"), Path("r"), False, torch.device("cpu"))
    with running(folder, gallery.path) as url:
        yield SimpleNamespace(url=url, folder=folder, model=impasto.load(folder / "model", "cpu"), dataset=gallery.path)


@pytest.fixture(scope="module")
def browser():
    if not (path := shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")):
        pytest.skip("it needs Chromium on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=["--disable-background-networking"])


@pytest.fixture
def page(browser, studio, monkeypatch):
    monkeypatch.chdir(studio.folder)
    page, problems = browser.new_page(), []
    page.on(
        "request",
        lambda request: request.url.startswith((studio.url, "data:", "blob:")) or problems.append(request.url),
    )
    page.on("console", lambda message: "Content Security" in message.text and problems.append(message.text))
    page.goto(studio.url)
    settled(page)
    yield page
    page.close()
    assert not problems


def settled(page):
    expect(page.locator("#grid[aria-busy=false]")).to_be_attached()
    expect(page.locator("[aria-busy=true]")).to_have_count(0)


def shown(page, selector):
    settled(page)
    source = page.locator(selector).get_attribute("src")
    return np.asarray(Image.open(io.BytesIO(base64.b64decode(source.partition(",")[2]))), int)


def assert_shows(page, selector, picture):
    assert np.abs(shown(page, selector) - np.asarray(picture)).max() <= 1


def run_python(page):
    exec(page.locator("#python").text_content(), names := {})
    return names["picture"]


def downloaded(page, name):
    with page.expect_download() as download:
        page.get_by_role("button", name=name).click()
    return download.value.path()


FIRST, CENTRE = "#grid .tile:first-child img", "#ring .tile:nth-child(5) img"


def test_create_follows_the_controls_and_shows_the_code(page, studio, cli):
    model, wish = studio.model, {"style": {"Red": 1, "Blue": 0.25}}
    assert_shows(page, FIRST, model.generate(0)[0])
    page.get_by_label("Search style").fill("re")
    page.keyboard.press("Enter")
    page.get_by_label("Search style").fill("")
    page.get_by_role("button", name="Blue").press("Space")
    page.get_by_role("slider", name="Blue").fill("0.25")
    page.get_by_role("slider", name="Variety").fill("1")
    if "emotion" in model.schema.names:
        page.get_by_role("slider", name="awe").fill("0.5")
        page.get_by_role("button", name="tree", exact=True).click()
        wish |= {"emotion": {"awe": 0.5}, "tags": "tree"}
    assert_shows(page, FIRST, expected := model.generate(0, wish, psi=1)[0])
    page.get_by_label("Seed 0").press("Enter")
    assert np.array_equal(run_python(page), expected)
    cli(*shlex.split(page.locator("#command").text_content())[1:])
    assert np.array_equal(Image.open("pictures/seed0000.png"), expected)
    page.keyboard.press("Escape")
    page.get_by_label("Any style").check()
    assert_shows(page, FIRST, model.generate(0, wish | {"style": None}, psi=1)[0])


def test_a_burst_of_moves_makes_two_requests_and_ends_on_the_last(page, studio):
    asked = []
    page.on("request", lambda request: "api/create" in request.url and asked.append(request.post_data_json["psi"]))
    burst = (
        "input => { for (let i = 1; i <= 50; i++) { input.value = i / 100; input.dispatchEvent(new Event('input')); } }"
    )
    page.get_by_role("slider", name="Variety").evaluate(burst)
    assert_shows(page, FIRST, studio.model.generate(0, psi=0.5)[0])
    assert asked == [0.01, 0.5]


def test_refine_picks_confirms_undoes_and_learns_a_direction(page, studio):
    page.get_by_label("Seed 2").click()
    page.get_by_role("button", name="Refine", exact=True).click()
    start = shown(page, CENTRE)
    page.get_by_label("Variation 3").click()
    assert_shows(page, CENTRE, shown(page, "#ring .tile:nth-child(3) img"))
    page.get_by_role("slider", name="Amount").fill("0.9")
    moved = shown(page, CENTRE)
    assert (moved != start).any()
    page.get_by_role("button", name="Confirm").click()
    page.get_by_role("button", name="Undo").click()
    assert_shows(page, CENTRE, start)
    page.keyboard.press("Control+Shift+Z")
    assert_shows(page, CENTRE, moved)

    page.get_by_role("button", name="New direction").click()
    page.locator("#examples .tile").nth(0).click()
    page.locator("#examples .tile").nth(1).click(click_count=2)
    page.get_by_label("Name").fill("brighter")
    page.keyboard.press("Enter")
    page.get_by_label("Kind of variation").select_option(label="Transfer to another style")
    settled(page)
    for change in (
        lambda: page.get_by_label("Variation 1 Blue").click(),
        lambda: page.get_by_role("slider", name="Strength").fill("1"),
        lambda: page.get_by_role("slider", name="brighter").fill("-1.5"),
    ):
        change()
        with page.expect_response("**/api/edit"):
            page.get_by_role("button", name="Confirm").click()
        expect(page.get_by_label("Variation 1 Blue")).to_be_focused()
        settled(page)
    page.get_by_label("Current picture").click()
    assert page.locator("#python").text_content().count("latent = ") == 5
    assert_shows(page, "#large", run_python(page))
    assert Path("model.directions/brighter.json").exists()


def test_invert_can_be_watched_stopped_and_refined_while_the_page_goes_on(page, studio):
    page.get_by_role("link", name="Invert").click()
    page.locator("#file").set_input_files({"name": "<b>x</b>.txt", "mimeType": "text/plain", "buffer": b"words"})
    expect(page.get_by_role("alert")).to_contain_text("<b>x</b>.txt is not a JPEG")
    page.locator("#file").set_input_files(
        {"name": "mine.jpg", "mimeType": "image/jpeg", "buffer": encoded(noise(0, 80), "JPEG")}
    )
    expect(page.locator("#distance")).to_contain_text("Step")
    assert page.request.post(f"{studio.url}api/create", data={"seeds": [1], "psi": 1}).ok
    page.get_by_role("button", name="Stop").click()
    expect(page.get_by_role("button", name="Stop")).to_be_disabled()
    assert page.locator("#progress").evaluate("bar => bar.position") < 1
    likeness = shown(page, "#likeness")
    page.get_by_role("button", name="Refine this").click()
    assert_shows(page, CENTRE, likeness)
    expect(page.get_by_label("Variation 8")).to_be_visible()


def test_kept_pictures_survive_a_restart_and_a_png_restores_its_state(page, studio):
    page.get_by_role("button", name="Red").click()
    settled(page)
    for seed in (4, 5):
        page.get_by_label(f"Seed {seed}").click()
        page.get_by_role("button", name="Keep").click()
        expect(page.locator("#inspector-note")).to_contain_text("Kept as")
        png = downloaded(page, "Download PNG")
        page.keyboard.press("Escape")
    page.reload()
    page.locator("#file").set_input_files(png)
    expect(page.get_by_role("button", name="Red")).to_have_attribute("aria-pressed", "true")
    assert_shows(page, FIRST, studio.model.generate(5, {"style": "Red"})[0])

    with running(studio.folder, studio.dataset) as url, page.context.browser.new_page() as again:
        again.goto(f"{url}#keep")
        expect(again.locator("#favourites .tile")).to_have_count(2)
        for box in again.get_by_label("in video").all():
            box.check()
        with av.open(str(downloaded(again, "Video through"))) as video:
            assert video.streams.video[0].frames == 24
        again.get_by_role("button", name="Remove").first.click()
        expect(again.locator("#favourites .tile")).to_have_count(1)


def test_judge_saves_each_answer_and_shows_the_dataset(page, studio):
    page.get_by_label("Seed 1").click()
    page.get_by_role("button", name="Nearest").click()
    expect(page.locator("#nearest figure")).to_have_count(8)
    page.keyboard.press("Escape")
    page.get_by_role("link", name="Judge").click()
    page.locator("#browse-field").select_option("style")
    expect(page.locator("#items figure")).to_have_count(12)

    page.get_by_role("button", name="Start a review").press("Enter")
    expect(page.locator("#asked")).to_contain_text("1. Does it match")
    answers = Path("reviews", studio.model.card.fingerprint, "answers.csv")
    with page.expect_response("**/api/answer"):
        page.keyboard.press("n")
    header, first, second, *rest = answers.read_text().splitlines()
    assert first.endswith(",n")
    answers.write_text("\n".join([f"{header},note", f"{first},<b>x</b>", second, *(f"{line}y" for line in rest)]))
    page.reload()
    expect(page.locator("#asked")).to_contain_text("2. Does it match")
    page.keyboard.press("y")
    expect(page.locator("#review-state")).to_contain_text("All answered")
    assert 0.99 < read_e_qual(studio.model.card.fingerprint).value < 1
    assert "<b>x</b>" in answers.read_text()


def test_it_fits_a_phone_and_shows_markup_as_text(page, studio):
    def with_markup(route):
        about = route.fetch().json()
        about["fields"].append({"name": "<i>f</i>", "kind": "tags", "values": ["<b>x</b>"]})
        route.fulfill(json=about)

    page.route("**/api/about", with_markup)
    page.set_viewport_size({"width": 360, "height": 740})
    page.reload()
    page.get_by_role("button", name="<b>x</b>").click()
    expect(page.get_by_role("alert")).to_contain_text("There is no field '<i>f</i>'")
    assert page.locator("#controls b, #controls i, #notice i").count() == 0
    for view in ("Create", "Refine", "Invert", "Keep", "Judge"):
        page.get_by_role("link", name=view).first.click()
        assert page.evaluate("document.documentElement.scrollWidth") <= 360


@pytest.mark.parametrize(
    ("headers", "body", "status"),
    [
        ({}, {"seeds": [1], "psi": 1}, 200),
        ({"Host": "other.example"}, {"seeds": [1], "psi": 1}, 403),
        ({"Origin": "http://localhost:1"}, {"seeds": [1], "psi": 1}, 403),
        ({"Sec-Fetch-Site": "cross-site"}, {"seeds": [1], "psi": 1}, 403),
        ({}, {"seeds": list(range(37)), "psi": 1}, 400),
        ({}, "x" * (33 << 20), 413),
    ],
    ids=["own", "host", "origin", "site", "batch", "upload"],
)
def test_only_the_own_page_is_answered_and_within_limits(headers, body, status, studio):
    connection = http.client.HTTPConnection(studio.url.split("/")[2])
    connection.request("POST", "/api/create", json.dumps(body), headers)
    reply = connection.getresponse()
    assert reply.status == status
    assert ("error" in json.load(reply)) == (status != 200)

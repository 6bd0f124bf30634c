"""Ways to work the studio's page in a test, and to read the pictures that it shows."""

import base64
import io
from contextlib import contextmanager

import numpy as np
from PIL import Image
from playwright.sync_api import expect

from comparisons import largest_difference

FIRST = "#grid .tile:first-child img"
CENTRE = "#centre img"
PHONE = {"width": 360, "height": 740}

expect.set_options(timeout=60_000)


def settle(page):
    """Wait until the page has started and no request for pictures is under way."""
    page.wait_for_selector("body:not(:has([aria-busy=true])) #views")


def shown(page, selector):
    """Return the pixels of an `<img>` once the page has settled."""
    settle(page)
    _header, data = page.locator(selector).get_attribute("src").split(",")
    return np.asarray(Image.open(io.BytesIO(base64.b64decode(data))), int)


def assert_shows(page, selector, picture):
    """Assert that an `<img>` shows a PIL image or an array, within rounding."""
    assert largest_difference(shown(page, selector), picture) <= 1


def picture_of(model, latent):
    """Return a latent's picture."""
    return next(model.pictures([latent]))


def button(page, name):
    """Return the visible button with exactly this name."""
    return page.get_by_role("button", name=name, exact=True)


def slider(page, name):
    """Return the visible slider whose name holds `name`."""
    return page.get_by_role("slider", name=name)


def go_to(page, view):
    """Follow the header's link to a view."""
    page.get_by_role("navigation").get_by_role("link", name=view).click()
    expect(page.get_by_role("region", name=view, exact=True)).to_be_visible()
    settle(page)


def inspect_seed(page, seed):
    """Open a picture of the Create view in the large view."""
    settle(page)
    button(page, f"Seed {seed}").click()
    settle(page)


def refine_seed(page, seed):
    """Open a picture of the Create view in Refine."""
    inspect_seed(page, seed)
    button(page, "Refine").click()
    settle(page)


def keep_seed(page, seed):
    """Make a picture of the Create view a favourite."""
    inspect_seed(page, seed)
    button(page, "Keep").click()
    expect(page.locator("#inspector-note")).to_contain_text("Kept as")
    page.keyboard.press("Escape")


def run_shown_python(page):
    """Run the program that the large view shows, and return its picture."""
    settle(page)
    variables = {}
    exec(page.locator("#python").text_content(), variables)
    return variables["picture"]


def downloaded(page, name):
    """Press a button, and return the path of the file that it downloads."""
    with page.expect_download(timeout=120_000) as download:
        button(page, name).click()
    return download.value.path()


def upload(page, name, data):
    """Bring a file into the page, as if it had been dropped there."""
    page.locator("#file").set_input_files({"name": name, "mimeType": "application/octet-stream", "buffer": data})


def look_for_new_model(page):
    """Make the page ask for the model's versions now, as it does when its tab comes to the front."""
    page.evaluate("dispatchEvent(new Event('focus'))")


@contextmanager
def held_back(page, endpoint):
    """Hold the page's requests to an endpoint until the block ends."""
    held = []
    is_holding = True

    def hold(route):
        if is_holding:
            held.append(route)
        else:
            route.continue_()

    page.route(f"**/{endpoint}", hold)
    yield
    is_holding = False
    for route in held:
        route.continue_()

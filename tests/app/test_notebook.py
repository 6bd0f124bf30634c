"""How a notebook shows datasets, models and boards."""

import base64
import io
import re

import numpy as np
from PIL import Image

from impasto.boards import Board


def decoded(png):
    return Image.open(io.BytesIO(png))


def test_a_dataset_shows_its_contact_sheet(gallery):
    assert "24 pictures at 32 px" in repr(gallery)
    assert decoded(gallery._repr_png_()).size == Image.open(gallery.path / "contact-sheet.png").size


def test_a_model_shows_its_fields_and_the_pictures_of_its_first_seeds(model):
    page = model._repr_html_()
    assert "style (category)" in page
    shown = [decoded(base64.b64decode(data)) for data in re.findall(r'base64,([^"]+)"', page)]
    assert len(shown) == 8
    assert np.array_equal(shown[3], model.generate(3, size=128)[0])


def test_labels_stay_text_in_a_models_page(model, monkeypatch):
    monkeypatch.setattr(model, "describe", lambda: "<script>")
    assert "<script>" not in model._repr_html_()


def test_a_long_board_shows_evenly_spaced_columns(model):
    latents = model.latents(range(120))
    assert Board([latents])._repr_png_() == Board([latents[::10]])._repr_png_()
    assert decoded(Board([latents])._repr_png_()).width > 12 * 128

"""The field that records the shapes of stretched pictures."""

from pathlib import Path

import pytest
from PIL import ExifTags, Image

from impasto_core.errors import ImpastoError
from impasto_dataset.build.numbers import aspect_field
from impasto_dataset.conditions import ConditionTable
from makers import build_dataset, write_csv


def write_frames(*sizes, folder="images"):
    Path(folder).mkdir()
    for index, size in enumerate(sizes):
        Image.new("RGB", size, (index, 0, 0)).save(f"{folder}/p{index}.png")


@pytest.mark.parametrize("suffix", ["jpg", "png", "tiff"])
def test_each_picture_has_its_ratio_as_a_viewer_shows_it(suffix):
    write_frames((60, 40), (40, 80), (50, 50))
    turned = Image.Exif()
    turned[ExifTags.Base.Orientation] = 6
    Image.new("RGB", (400, 300)).save(f"images/p3.{suffix}", exif=turned)

    dataset = build_dataset()

    assert dataset.schema.names == ["aspect"]
    assert dataset.items["aspect"].to_pylist() == [1.5, 0.5, 1, 0.75]


def test_square_pictures_gain_no_field():
    write_frames((40, 40), (200, 199))

    assert build_dataset().schema.names == []


@pytest.mark.parametrize("settings", [{"fit": "crop"}, {"fit": "pad"}, {"aspect": False}])
def test_shapes_are_recorded_only_for_stretched_pictures_and_if_wanted(settings):
    write_frames((60, 40), (40, 80))

    assert build_dataset(**settings).schema.names == []


def test_a_label_called_aspect_keeps_its_name():
    write_frames((60, 40), (40, 80))
    table = write_csv("labels.csv", [["file", "aspect"], ["p0", "north"], ["p1", "south"]])

    dataset = build_dataset(metadata=table, fields={"aspect": "category"})

    assert dataset.schema.aspect is None
    assert dataset.items["aspect"].to_pylist() == ["north", "south"]


def test_a_model_of_shapes_meets_square_pictures_as_square():
    write_frames((60, 40), (40, 80))
    write_frames((40, 40), folder="squares")

    table = ConditionTable(build_dataset("other", images="squares"), build_dataset().schema)

    assert table.columns["aspect"].values.tolist() == [[1]]


@pytest.mark.parametrize("value", ["3:2", "3 / 2", "3X2", "1,5", "1.5:1", 1.5])
def test_a_ratio_is_the_same_however_it_is_written(value):
    field = aspect_field([0.5, 2])

    assert field.decode(field.encode(value)) == pytest.approx([1.5])


@pytest.mark.parametrize("value", ["wide", "3:0", "-3:-2", "1:2:3", "100:1"])
def test_a_ratio_that_cannot_be_drawn_is_refused(value):
    with pytest.raises(ImpastoError, match="aspect"):
        aspect_field([0.5, 2]).encode(value)

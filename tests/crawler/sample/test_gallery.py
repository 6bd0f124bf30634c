"""The synthetic gallery repeats exactly, shows its labels, and says that it is synthetic."""

from collections import Counter
from dataclasses import replace
from itertools import combinations
from pathlib import Path

import numpy as np
import pytest

from impasto_crawler.sample import catalogue
from impasto_crawler.sample.crawl import crawl_sample
from impasto_crawler.sample.pictures import paint
from impasto_crawler.settings import CrawlSettings
from makers import build_dataset


def test_the_sample_crawl_repeats_exactly_and_is_labelled_synthetic():
    for out in "ab":
        assert crawl_sample(CrawlSettings(paintings=40), Path(out)).found == 40
    assert Path("a/metadata.parquet").read_bytes() == Path("b/metadata.parquet").read_bytes()
    dataset = build_dataset(images="a", resolution=64)
    by_id = {item.id: item for item in dataset}
    for painting in catalogue.catalogue(40, 0):
        item = by_id[f"{painting.artist_slug}_{painting.file}"]
        labels = [item.values[name] for name in ("style", "genre", "painter", "tags")]
        assert labels == [painting.style, painting.genre, painting.painter, list(painting.tags)]
        assert np.array_equal(item.image, paint(painting))
    assert dataset.manifest.synthetic
    assert "synthetic" in Path("dataset/report.md").read_text().splitlines()[0]


def test_the_gallery_has_classes_on_both_sides_of_the_threshold():
    styles = Counter(painting.style for painting in catalogue.catalogue(2000, 0))
    assert (styles["Woven"], styles["Dotted"]) == (100, 99)


@pytest.mark.parametrize(
    ("field", "values"),
    [
        ("style", catalogue.STYLES),
        ("genre", catalogue.GENRES),
        ("palette", catalogue.PAINTERS),
        ("tags", [(tag,) for tag in catalogue.TAGS]),
        ("votes", [(emotion,) for emotion in catalogue.EMOTIONS]),
    ],
)
def test_every_label_visibly_changes_the_picture(field, values):
    plain = catalogue.Painting(
        number=1, style="Flat", genre="marina", palette="Cobalt", tags=(), votes=("something else",), seed=0
    )
    pictures = [np.asarray(paint(replace(plain, **{field: value})), int) for value in values]
    for one, other in combinations(pictures, 2):
        has_changed = np.abs(one - other).max(axis=2) > 20
        assert has_changed.mean() > 0.03

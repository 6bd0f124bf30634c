"""Results survive their two files, and details that belong to other values are never used."""

import json
from pathlib import Path

import pytest

from impasto_core.errors import ImpastoError
from impasto_evaluation.reports.results import MeasuredModel, Results
from impasto_evaluation.score import Score

PATH = Path("main.json")
RESULTS = Results(
    scores={"fid": Score(7.5, 0.25, {"real": 100}), "adherence.year.made": Score(0.5, 0.125)},
    protocol={"generated": 100},
    absent={"cornia": "it needs files"},
    model=MeasuredModel("abc", {"seed": 1}),
    settings={"samples": 100},
)


def test_what_is_written_is_read_back():
    RESULTS.write(PATH)
    assert Results.read(PATH) == RESULTS


def test_the_file_that_dvc_shows_holds_the_values_alone():
    RESULTS.write(PATH)
    assert json.loads(PATH.read_text()) == {
        "format": "impasto-metrics 2",
        "synthetic": False,
        "fid": 7.5,
        "adherence": {"year.made": 0.5},
    }


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [("7.5", "8.5", "no matching main.details.json"), ("metrics 2", "metrics 9", "Upgrade"), ("{", "", "damaged")],
)
def test_a_file_that_cannot_be_trusted_is_refused(old, new, message):
    RESULTS.write(PATH)
    PATH.write_text(PATH.read_text().replace(old, new))

    with pytest.raises(ImpastoError, match=message):
        Results.read(PATH)

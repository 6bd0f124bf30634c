"""Runs are grouped by seed and judged as a t-test would, and every format keeps users' text as text."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.stats
from hypothesis import given
from hypothesis import strategies as st

from impasto_core.errors import ImpastoError
from impasto_evaluation.comparison.documents import markdown, output_files, write_study
from impasto_evaluation.comparison.runs import Run
from impasto_evaluation.comparison.study import Study
from impasto_evaluation.reports.results import MeasuredModel, Results
from impasto_evaluation.score import Score


def runs_of(rate, values, metric="fid", margin=0.0, history=None):
    """Return one run for each value, with the seeds 0, 1 and so on."""
    runs = []
    for seed, value in enumerate(values):
        model = MeasuredModel(f"{rate}-{seed}-{value}", settings={}, history=history)
        results = Results({metric: Score(value, margin)}, model=model)
        settings = {"train.rate": rate, "train.batch": 16, "train.seed": seed}
        runs.append(Run(f"run-{seed}", results, settings, sheet=b"PNG", curves={"loss": [(0, 2), (1, value)]}))
    return runs


@given(st.integers(0, 10_000), st.integers(1, 4), st.integers(2, 4))
def test_a_verdict_is_students_t_test(seed, old_count, new_count):
    rng = np.random.default_rng(seed)
    old = rng.normal(size=old_count)
    new = rng.normal(size=new_count) + rng.uniform(-6, 6)
    expected = "better" if new.mean() < old.mean() else "worse"
    if scipy.stats.ttest_ind(old, new).pvalue > 0.05:
        expected = "within noise"

    assert Study(runs_of(1, old) + runs_of(2, new)).verdicts["B"]["fid"] == expected


def test_seeds_that_agree_by_luck_still_allow_for_the_error_of_sampling():
    study = Study(runs_of(1, [10, 10.01], margin=2) + runs_of(2, [11, 11.01], margin=2))
    assert study.verdicts["B"]["fid"] == "within noise"


@pytest.mark.parametrize(
    ("metric", "verdict"), [("held_out_recall", "better"), ("held_out_fid", "worse"), ("brightness", "higher")]
)
def test_the_direction_of_a_metric_follows_from_its_name(metric, verdict):
    study = Study(runs_of(1, [1, 2], metric) + runs_of(2, [21, 22], metric))
    assert study.verdicts["B"][metric] == verdict


def test_a_model_named_twice_counts_once():
    study = Study(runs_of(1, [10, 20]) + runs_of(1, [10]))
    assert [len(group.runs) for group in study.groups.values()] == [2]


def test_two_models_of_one_seed_are_not_taken_for_repetitions():
    assert list(Study(runs_of(1, [10]) + runs_of(1, [20])).groups) == ["A", "B"]


def test_the_table_shows_only_the_settings_that_differ_and_tells_of_a_history():
    text = markdown(Study(runs_of(1, [10, 12, 14]) + runs_of(2, [1, 2, 3], history="fine-tuned from the model abc")))

    assert "| train.rate | 1 | 2 |" in text
    assert "train.batch" not in text
    assert "| fid | 12 (sd 2) | 2 (sd 1), better |" in text
    assert "run-0 was fine-tuned from the model abc" in text


def test_every_format_keeps_users_text_as_text_and_can_be_written_again():
    study = Study(runs_of("=1+<b>_%", [10, 12]) + runs_of(-2, [1, 2]))

    for path in output_files(Path("study")) * 2:
        write_study(study, path)

    first, second = pd.read_csv("study/comparison.csv").to_dict("records")
    assert (first["train.rate"], second["train.rate"]) == ("'=1+<b>_%", "-2")
    assert (first["mean"], first["sd"]) == pytest.approx((11, 2**0.5))
    assert r"train.rate & =1+\textless{}b\textgreater{}\_\% & -2 \\" in Path("study/comparison.tex").read_text()
    assert r"=1+\<b\>" in Path("study/comparison.md").read_text()
    page = Path("study/comparison.html").read_text()
    assert "=1+&lt;b&gt;" in page
    assert page.count("<polyline") == 4
    assert page.count("<img") == 2


@pytest.mark.parametrize(("name", "message"), [("paper.tex", "did not write"), ("paper.pdf", "no known format")])
def test_a_users_file_is_not_replaced(name, message):
    Path(name).write_text("mine")
    with pytest.raises(ImpastoError, match=message):
        output_files(Path(name))

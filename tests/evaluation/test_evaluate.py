"""The evaluate stage, on a model that has learnt the colour of each style."""

import math
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image

from impasto_core.errors import ImpastoError
from impasto_evaluation.evaluate import evaluate_model
from impasto_evaluation.metrics.features import Extractor
from impasto_evaluation.metrics.suite import Suite
from impasto_evaluation.reports.results import Results
from impasto_evaluation.settings import EvaluateSettings
from impasto_training.storage.models import load_model
from makers import build_dataset, write_pictures

CPU = torch.device("cpu")
FEATURES = "dinov2_small_28"


def test_a_model_that_learnt_a_field_shows_it_in_every_conditional_metric(evaluate, model_folder, colour_features):
    scores = evaluate(model_folder)

    intra = scores[f"intra_fd_{FEATURES}.style"]
    assert intra.value < intra.details["shuffled"] - 2 * intra.details["shuffled_sd"]
    adherence = scores[f"adherence_{FEATURES}.style"]
    assert adherence.value > 0.7
    for detail in ("real", "conditional_psi_000", "others_wildcards"):
        assert adherence.details[detail] > 0.7
    assert adherence.details["global_psi_000"] == adherence.details["chance"] == 0.5
    assert "fid" not in scores
    assert "e_qual" not in scores


def test_only_entries_with_enough_pictures_count(evaluate, model_folder, colour_features):
    scores = evaluate(model_folder)
    for field, entries in {"style": 2, "painter": 2, "genre": 3, "tags": 3, "emotion": 1}.items():
        assert scores[f"intra_fd_{FEATURES}.{field}"].details["entries"] == entries

    more_frequent_half = evaluate(model_folder, entry_share=0.5)
    assert more_frequent_half[f"intra_fd_{FEATURES}.genre"].details["entries"] == 2


def test_a_second_run_gives_the_same_scores_from_cached_features(evaluate, model_folder, colour_features):
    assert evaluate(model_folder) == evaluate(model_folder)
    assert len(list(Path(".impasto/features").glob("*.npy"))) == 1


def test_shuffled_conditions_worsen_all_but_the_unconditional_distance(
    gallery, model_folder, quick_settings, monkeypatch, colour_features
):
    model = load_model(model_folder, CPU)
    generator = model.generator
    settings = EvaluateSettings(**quick_settings | {"adherence": {"samples": 0}})

    def measure():
        suite = Suite(gallery, settings, Extractor(settings.features, CPU))
        suite.score_model(model)
        return {name.replace(f"_{FEATURES}", ""): score for name, score in suite.scores.items()}

    faithful = measure()
    true_map = generator.map
    monkeypatch.setattr(generator, "map", lambda z, c: true_map(z, c.roll(1, dims=0)))
    shuffled = measure()

    assert shuffled["fd"].value == pytest.approx(faithful["fd"].value, abs=faithful["fd"].margin)
    assert shuffled["fjd_auto"].value > faithful["fjd_auto"].value
    assert shuffled["intra_fd.style"].value > faithful["intra_fd.style"].value
    assert shuffled["adherence.style"].value < faithful["adherence.style"].value - 0.2


def test_training_pictures_are_flagged_as_copies_even_when_mirrored(evaluate, gallery):
    write_pictures("others", [f"{number}.png" for number in range(4)])
    assert evaluate("--images", "others", copies={"samples": 4})["near_copy_rate"].value == 0

    for number in range(4):
        picture = gallery[number].image
        Image.fromarray(picture[:, ::-1] if number == 0 else picture).save(f"others/{number}.png")
    assert evaluate("--images", "others", copies={"samples": 4})["near_copy_rate"].value == 1
    assert Path("reports/others/evaluation/nearest.png").exists()


def test_two_processes_measure_what_one_does(evaluate, model_folder):
    by_two = evaluate(model_folder, "--devices", 2, samples=150)
    shutil.rmtree(".impasto/features")
    by_one = evaluate(model_folder, samples=150)

    assert by_two.keys() == by_one.keys()
    for name, score in by_one.items():
        assert by_two[name].value == pytest.approx(score.value, rel=0.02, abs=0.02), name


@pytest.mark.parametrize(("resolution", "message"), [(64, "--resolution 32"), (32, "no category field 'style'")])
def test_a_dataset_that_does_not_fit_the_model_is_refused(resolution, message, model_folder, cli):
    write_pictures("images", ["a.png", "b.png"])
    dataset = build_dataset(resolution=resolution)

    assert message in cli("evaluate", model_folder, "--dataset", dataset.path, status=2)


def test_the_page_leads_with_pictures_and_plain_words(evaluate, model_folder, colour_features):
    evaluate(model_folder)

    (page,) = Path("reports").glob("*/evaluation/report.md")
    text = page.read_text()
    assert (page.parent.parent / "samples.png").exists()
    assert text.index("(../samples.png)") < text.index("Samples follow the requested style") < text.index("| Metric |")


def test_a_metric_of_ones_own_is_stored_with_the_others(gallery, model_folder, quick_settings, colour_features):
    def brightness(samples):
        return samples.pictures(np.arange(samples.count)).mean()

    def measure(metrics):
        settings = EvaluateSettings(**quick_settings)
        return evaluate_model(model_folder, gallery.path, settings, CPU, extra_metrics=metrics)

    evaluation = measure({"brightness": brightness, "broken": lambda samples: math.nan})

    stored = Results.read(evaluation.destination.metrics)
    assert stored.scores["brightness"].value == pytest.approx(gallery.images(np.arange(24)).mean(), abs=15)
    assert "broken" in stored.absent
    with pytest.raises(ImpastoError, match="cannot name a metric"):
        measure({"recall": brightness})

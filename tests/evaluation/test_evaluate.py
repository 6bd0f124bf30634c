import json
import os
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
import torch_fidelity
from PIL import Image
from torch_fidelity.feature_extractor_inceptionv3 import FeatureExtractorInceptionV3

from impasto_core.errors import ImpastoError
from impasto_evaluation.metrics.features import DINOV2, Extractor
from impasto_evaluation.metrics.suite import Suite
from impasto_evaluation.reports.results import scores
from impasto_evaluation.review import read_e_qual
from impasto_evaluation.settings import EvaluateSettings, FeatureSettings
from impasto_training.storage.models import load_model
from impasto_training.train import train
from makers import build_dataset, noise, tiny_settings, write_csv, write_pictures

CPU = torch.device("cpu")
QUICK = {
    "samples": 96,
    "min_entry_support": 5,
    "features": {"size": 28},
    "adherence": {"samples": 24, "psis": [0]},
    "copies": {"samples": 8},
}


@pytest.fixture
def colour_features(monkeypatch):
    """Mean colours in DINOv2's place: a model of seconds has learnt no more than those."""
    monkeypatch.setattr(Extractor, "_dinov2", lambda self: lambda images: images.float().mean(dim=(2, 3)))


@pytest.fixture
def evaluate(cli, gallery):
    def run(*arguments, status=0, **settings):
        Path("params.yaml").write_text(json.dumps({"evaluate": QUICK | settings}))
        said = cli("evaluate", "--dataset", gallery.path, "--out", "m.json", *arguments, status=status)
        return said if status else scores(json.loads(Path("m.json").read_text()))

    return run


def test_a_model_that_learnt_a_field_shows_it_in_every_conditional_metric(evaluate, model_folder, colour_features):
    found = evaluate(model_folder)
    entries = {name.split(".")[1]: score["entries"] for name, score in found.items() if "entries" in score}
    assert entries == {"style": 2, "painter": 2, "genre": 3, "tags": 3, "emotion": 1}
    style, adherence = found["intra_fd_dinov2_small_28.style"], found["adherence_dinov2_small_28.style"]
    assert style["value"] < style["shuffled"] - 2 * style["shuffled_sd"]
    assert min(adherence[key] for key in ("value", "real", "conditional_psi_000", "others_wildcards")) > 0.7
    assert adherence["global_psi_000"] == adherence["chance"] == 0.5
    assert not {"fid", "e_qual"} & found.keys()
    assert evaluate(model_folder) == found
    assert evaluate(model_folder, entry_share=0.5)["intra_fd_dinov2_small_28.genre"]["entries"] == 2
    assert len(list(Path(".impasto/features").glob("*.npy"))) == 1


def test_shuffled_conditions_worsen_all_but_the_unconditional_distance(
    gallery, model_folder, monkeypatch, colour_features
):
    model = load_model(model_folder, CPU)

    def run():
        suite = Suite(gallery, EvaluateSettings(**QUICK | {"copies": {"samples": 0}, "adherence": {"samples": 0}}), CPU)
        suite.score_generator(model.generator, None, has_wildcards=True)
        return {".".join(name).replace("_dinov2_small_28", ""): score for name, score in suite.scores.items()}

    true, right = run(), model.generator.map
    monkeypatch.setattr(model.generator, "map", lambda z, c: right(z, c.roll(1, 0)))
    shuffled = run()
    assert shuffled["fd"].value == pytest.approx(true["fd"].value, abs=true["fd"].margin)
    assert all(shuffled[name].value > true[name].value for name in ("fjd_auto", "intra_fd.style"))
    assert shuffled["adherence.style"].value < true["adherence.style"].value - 0.2


def test_a_generator_that_returns_training_pictures_is_flagged_as_copying(evaluate, gallery):
    write_pictures("others", [f"{i}.png" for i in range(8)])
    assert evaluate("--images", "others")["near_copy_rate"]["value"] == 0
    for i in range(8):
        Image.fromarray(gallery[i].image[:, :: 1 if i else -1]).save(f"others/{i}.png")
    found = evaluate("--images", "others")
    assert found["near_copy_rate"]["value"] == 1
    assert Path("reports/others/evaluation/nearest.png").exists()


def test_two_processes_measure_what_one_does(evaluate, model_folder):
    shared = evaluate(model_folder, "--devices", 2, samples=150, copies={"samples": 0})
    shutil.rmtree(".impasto/features")
    alone = evaluate(model_folder, samples=150, copies={"samples": 0})
    assert {k: v["value"] for k, v in shared.items()} == pytest.approx(
        {k: v["value"] for k, v in alone.items()}, rel=0.02, abs=0.02
    )


def test_e_qual_appears_only_once_a_person_has_answered_for_this_model(evaluate, cli, gallery, model_folder):
    cli("review", model_folder, "--dataset", gallery.path, "--samples", 4)
    (path,) = Path("reviews").glob("*/answers.csv")
    answers = pd.read_csv(path, dtype=str)
    assert "UNKNOWN" not in set(answers["asked"])
    answers["matches"] = np.where(answers["field"] == "genre", "No", "y")
    answers[1:].to_csv(path, sep=";", index=False)
    assert read_e_qual(path.parent.name) is None
    answers[::-1].to_csv(path, sep=";", index=False)
    found = evaluate(model_folder)
    e_qual = (1 - 1 / answers.groupby("picture").size()).mean()
    assert found["e_qual"]["value"] == pytest.approx(e_qual, abs=1e-4)
    distances = (found[f"{name}_dinov2_small_28"]["value"] for name in ("fjd", "intra_fd_mean"))
    assert found["e_art_dinov2_small_28"]["value"] == pytest.approx(sum(distances) / 2 * (2 - e_qual), rel=1e-3)
    assert read_e_qual("0" * 16) is None
    assert "already has a review" in cli("review", model_folder, "--dataset", gallery.path, status=2)
    answers.assign(matches="maybe").to_csv(path, index=False)
    assert "line 2: 'maybe'" in evaluate(model_folder, status=2)


def test_a_review_keeps_labels_as_text(cli):
    write_pictures("images", ["a.png"])
    dataset = build_dataset(metadata=write_csv("m.csv", [["id", "class"], ["a", "=1+<b>x</b>"]]))
    train(tiny_settings(kimg=0), dataset.path, Path("m"), Path("r"), False, CPU)
    cli("review", "m", "--dataset", "dataset", "--samples", 1)
    assert pd.read_csv(next(Path("reviews").glob("*/answers.csv")))["asked"][0] == "'=1+<b>x</b>"
    assert "&lt;b&gt;x" in next(Path("reviews").rglob("*.html")).read_text()


@pytest.mark.parametrize(("resolution", "message"), [(64, "--resolution 32"), (32, "no category field 'style'")])
def test_a_dataset_that_does_not_fit_the_model_is_refused(resolution, message, model_folder, cli):
    write_pictures("images", ["a.png", "b.png"])
    assert message in cli("evaluate", model_folder, "--dataset", build_dataset(resolution=resolution).path, status=2)


def test_dinov2_features_are_those_of_its_own_pipeline():
    from transformers import AutoImageProcessor, AutoModel

    pictures = np.stack([noise(0), noise(1) // 4])
    processor = AutoImageProcessor.from_pretrained(DINOV2, size={"shortest_edge": 112}, do_center_crop=False)
    expected = AutoModel.from_pretrained(DINOV2)(**processor([*map(Image.fromarray, pictures)], return_tensors="pt"))
    features = Extractor(FeatureSettings(), CPU)(2, pictures.__getitem__, "")
    assert torch.cosine_similarity(torch.tensor(features), expected.pooler_output).min() > 0.995


def test_inception_loads_local_weights_and_takes_the_name_fid(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(torch_fidelity.feature_extractor_inceptionv3, "load_state_dict_from_url", lambda *a, **k: {})
        patch.setattr(FeatureExtractorInceptionV3, "load_state_dict", lambda *_: None)
        network = FeatureExtractorInceptionV3("inception-v3-compat", ["2048"])
    torch.save(network.state_dict(), "random.pth")
    extractor = Extractor(FeatureSettings(extractor="inception", weights="random.pth"), CPU)
    expected = network(torch.tensor(noise(0)).permute(2, 0, 1)[None])[0]
    np.testing.assert_allclose(extractor(1, lambda rows: noise(0)[None], ""), expected, rtol=1e-3, atol=1e-12)
    assert extractor.metric_name("intra_fid") == "intra_fid"


class RunsCode:
    def __reduce__(self):
        return os.mkdir, ("ran",)


@pytest.mark.parametrize("extractor", ["inception", "dinov2-small"])
def test_weights_that_cannot_be_had_are_an_error_and_run_no_code(extractor):
    torch.save(RunsCode(), "bad.pth")
    with pytest.raises(ImpastoError, match="could not be loaded"):
        Extractor(FeatureSettings(extractor=extractor, weights="./bad.pth"), CPU)(1, None, "")
    assert not Path("ran").exists()

import os
from pathlib import Path

import numpy as np
import pytest
import torch
import torch_fidelity
from PIL import Image
from torch_fidelity.feature_extractor_inceptionv3 import FeatureExtractorInceptionV3

from impasto_dataset.errors import ImpastoError
from impasto_evaluation.evaluate import evaluate
from impasto_evaluation.features import DINOV2, Extractor
from impasto_evaluation.settings import EvaluateSettings, FeatureSettings
from impasto_training.store import load_model
from makers import build_dataset, noise, write_pictures

CPU = torch.device("cpu")
QUICK = EvaluateSettings(samples=96, min_entry_support=5, features={"size": 56})


def test_a_model_that_learnt_a_field_beats_its_shuffled_labels(model_folder, gallery, monkeypatch):
    generator = load_model(model_folder, CPU).generator
    metrics = evaluate(generator, gallery, QUICK)
    assert list(metrics) == [
        "real",
        "generated",
        *(f"{name}_dinov2_small_56" for name in ("fd", "fjd", "intra_fd")),
    ]
    fields = metrics["intra_fd_dinov2_small_56"]["fields"]
    assert {name: field["entries"] for name, field in fields.items()} == {
        "style": 2,
        "painter": 2,
        "genre": 3,
        "tags": 3,
        "emotion": 1,
    }
    assert fields["style"]["value"] < fields["style"]["shuffled"] - 2 * fields["style"]["shuffled_sd"]
    monkeypatch.delattr(type(gallery), "images")
    monkeypatch.setattr(gallery, "images", None, raising=False)
    assert evaluate(generator, gallery, QUICK) == metrics


@pytest.mark.parametrize(("resolution", "message"), [(64, "--resolution 32"), (32, "no category field 'style'")])
def test_a_dataset_that_does_not_fit_the_model_is_refused(resolution, message, model_folder):
    write_pictures("images", ["a.png", "b.png"])
    with pytest.raises(ImpastoError, match=message):
        evaluate(load_model(model_folder, CPU).generator, build_dataset(resolution=resolution), QUICK)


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

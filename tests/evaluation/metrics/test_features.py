"""The extractors compute what their own libraries do, and load weights without running code."""

import os
from pathlib import Path

import numpy as np
import pytest
import torch
import torch_fidelity
from PIL import Image
from torch_fidelity.feature_extractor_inceptionv3 import FeatureExtractorInceptionV3

from impasto_core.errors import ImpastoError
from impasto_evaluation.metrics.features import DINOV2, Extractor
from impasto_evaluation.settings import FeatureSettings
from makers import noise

CPU = torch.device("cpu")


def features_of(pictures, extractor):
    return extractor(len(pictures), lambda numbers: pictures[numbers], "Test")


def test_dinov2_features_are_those_of_its_own_pipeline():
    from transformers import AutoImageProcessor, AutoModel

    pictures = np.stack([noise(0), noise(1) // 4])
    processor = AutoImageProcessor.from_pretrained(DINOV2, size={"shortest_edge": 112}, do_center_crop=False)
    inputs = processor([Image.fromarray(picture) for picture in pictures], return_tensors="pt")
    expected = AutoModel.from_pretrained(DINOV2)(**inputs).pooler_output

    features = features_of(pictures, Extractor(FeatureSettings(), CPU))

    assert torch.cosine_similarity(torch.tensor(features), expected).min() > 0.995


def test_inception_loads_local_weights_and_takes_the_name_fid(monkeypatch):
    with monkeypatch.context() as patch:
        # Without these, the network would download its canonical weights.
        patch.setattr(torch_fidelity.feature_extractor_inceptionv3, "load_state_dict_from_url", lambda *a, **k: {})
        patch.setattr(FeatureExtractorInceptionV3, "load_state_dict", lambda *_: None)
        network = FeatureExtractorInceptionV3("inception-v3-compat", ["2048"])
    torch.save(network.state_dict(), "random.pth")
    pictures = noise(0)[None]
    (expected,) = network(torch.tensor(pictures).permute(0, 3, 1, 2))

    extractor = Extractor(FeatureSettings(extractor="inception", weights="random.pth"), CPU)

    np.testing.assert_allclose(features_of(pictures, extractor), expected, rtol=1e-3, atol=1e-12)
    assert extractor.metric_name("intra_fid") == "intra_fid"


class RunsCode:
    """Makes a folder when it is unpickled."""

    def __reduce__(self):
        return os.mkdir, ("ran",)


@pytest.mark.parametrize("name", ["inception", "dinov2-small"])
def test_weights_that_cannot_be_had_are_an_error_and_run_no_code(name):
    torch.save(RunsCode(), "bad.pth")
    extractor = Extractor(FeatureSettings(extractor=name, weights="./bad.pth"), CPU)

    with pytest.raises(ImpastoError, match="could not be loaded"):
        features_of(noise(0)[None], extractor)
    assert not Path("ran").exists()


def test_damaged_cached_features_are_computed_again(gallery, colour_features):
    extractor = Extractor(FeatureSettings(), CPU)
    expected = extractor.of_dataset(gallery)
    (entry,) = Path(".impasto/features").glob("*.npy")
    entry.write_bytes(entry.read_bytes()[:-40] + bytes(40))

    np.testing.assert_array_equal(extractor.of_dataset(gallery), expected)

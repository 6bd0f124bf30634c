"""Clustering finds planted groups, and its field goes through training and evaluation like any other."""

import json
from pathlib import Path

import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score

from impasto_dataset import Dataset
from impasto_evaluation.clustering.clusters import assign_clusters
from impasto_evaluation.settings import ClusterSettings
from makers import TINY_LOGO, encoded, noise


def test_k_means_finds_planted_groups_across_shards_largest_first(rng):
    planted = rng.permutation(np.repeat([0, 1, 2], [300, 200, 100]))
    centres = 5 * rng.normal(size=(3, 40))
    features = centres[planted] + rng.normal(size=(600, 40))
    for number, shard in enumerate(np.split(features, 3)):
        np.save(f"{number}.npy", shard.astype(np.float16))

    found = assign_clusters(sorted(Path().glob("*.npy")), ClusterSettings(clusters=3, components=8))

    np.testing.assert_array_equal(found, planted)


@pytest.mark.parametrize("method", ["resnet50", "autoencoder", "dinov2-small"])
def test_each_method_tells_stripes_from_a_square(method, cli):
    Path("images").mkdir()
    has_stripes = np.arange(24) % 2
    for number in range(24):
        pixels = noise(number) // 16
        if has_stripes[number]:
            pixels[::4] += 220
        else:
            pixels[8:24, 8:24] += 220
        Path(f"images/{number:02d}.png").write_bytes(encoded(pixels))
    Path("params.yaml").write_text("cluster: {size: 56, kimg: 1, width: 4}")

    cli("dataset", "build", "--images", "images", "--resolution", 32)
    cli("cluster", "--clusters", 2, "--method", method)

    clusters = Dataset("data/clustered").items["cluster"].to_pylist()
    assert adjusted_rand_score(clusters, has_stripes) == 1


def test_clusters_join_any_dataset_and_clustering_again_replaces_them(gallery, cli):
    Path("params.yaml").write_text("cluster: {size: 28}")
    assert "already has a field" in cli("cluster", "--dataset", gallery.path, "--field", "Style", status=2)

    cli("cluster", "--dataset", gallery.path, "--clusters", 3, "--out", "clustered")
    first_fingerprint = Dataset("clustered").fingerprint
    cli("cluster", "--dataset", "clustered", "--clusters", 2, "--out", "clustered")

    clustered = Dataset("clustered")
    assert clustered.schema.names == [*gallery.schema.names, "cluster"]
    assert len({gallery.fingerprint, first_fingerprint, clustered.fingerprint}) == 3
    assert np.array_equal(clustered[5].image, gallery[5].image)
    assert "cluster" not in Dataset(gallery.path).schema.names


def test_a_model_of_clusters_gets_sheets_and_a_row_of_the_logo_table(gallery, cli, quick_settings, colour_features):
    params = {
        "cluster": {"method": "dinov2-small", "clusters": 2},
        "train": {"recipe": "iwgan-lc", "conditions": ["cluster"], "kimg": 0.02, "batch": 4, "logo": TINY_LOGO},
        "evaluate": quick_settings | {"looks": {"samples": 24, "pairs": 200}},
    }
    Path("params.yaml").write_text(json.dumps(params))
    cli("cluster", "--dataset", gallery.path, "--out", "clustered")
    cli("train", "--dataset", "clustered")

    assert "There is no cornia: it needs its authors' files" in cli("evaluate", "--dataset", "clustered")
    assert len(list(Path("reports/main/evaluation/clusters").iterdir())) == 2
    rows = [line for line in cli("table", "--logos").splitlines() if line.count("±") >= 2]
    assert [row.split(" | ")[0] for row in rows] == ["| main", "| Real pictures"]

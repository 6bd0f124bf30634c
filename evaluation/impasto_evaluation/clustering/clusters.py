"""Labels for pictures that have none: features, then PCA and mini-batch k-means (Sage et al. 2018)."""

from collections.abc import Callable
from functools import cache, partial
from pathlib import Path

import numpy as np
import torch
from sklearn.cluster import MiniBatchKMeans
from sklearn.decomposition import PCA
from tqdm import tqdm

from impasto_core.errors import ImpastoError
from impasto_core.files import content_digest, digest, weights_identity
from impasto_core.folders import DATASET
from impasto_core.state import cached
from impasto_dataset.build.added import add_category, check_addable
from impasto_dataset.conditions import Indices
from impasto_dataset.dataset import Dataset
from impasto_dataset.schema import Category, Floats
from impasto_dataset.shards import Shards
from impasto_evaluation.clustering import autoencoder
from impasto_evaluation.metrics.features import Extractor
from impasto_evaluation.settings import ClusterSettings, FeatureSettings
from impasto_training.hardware import choose_dtype, keep_freed_memory

SHARD_ROWS, SURVEYED, BATCH = 8192, 20_000, 64


def add_clusters(dataset: Dataset, settings: ClusterSettings, out: Path, device: torch.device) -> Dataset:
    """Write `dataset` with the field that `settings` names. The largest cluster is 0."""
    check_addable(dataset, settings.field)
    if settings.clusters > len(dataset):
        raise ImpastoError(f"{len(dataset):,} pictures cannot fill {settings.clusters} clusters. Ask for fewer.")
    keep_freed_memory()
    with DATASET.claim(out):
        labels = assign(_features(dataset, settings, device), settings)
        field = Category(name=settings.field, values=tuple(map(str, range(labels.max() + 1))))
        return add_category(dataset, field, [field.values[label] for label in labels], out)


def assign(paths: list[Path], settings: ClusterSettings) -> Indices:
    """From shards of features. Memory holds a sample of them, and all only once they are reduced."""
    shards, rng = Shards(paths), np.random.default_rng(settings.seed)
    sample = shards.take(np.sort(rng.permutation(len(shards))[:SURVEYED])).astype(np.float32)
    del shards
    pca = PCA(min(settings.components, *sample.shape), random_state=settings.seed).fit(sample)
    reduced = np.concatenate([pca.transform(np.load(path).astype(np.float32)) for path in paths])
    kmeans = MiniBatchKMeans(
        settings.clusters, batch_size=max(4096, 8 * settings.clusters), n_init=5, random_state=settings.seed
    )
    found = kmeans.fit_predict(reduced)
    return np.argsort(np.argsort(-np.bincount(found), kind="stable"))[found]


def _features(dataset: Dataset, settings: ClusterSettings, device: torch.device) -> list[Path]:
    """Cached shard by shard, so that an interrupted run goes on and another number of clusters is quick."""
    pixels, weights = dataset.items["image_digest"].to_pylist(), settings.weights and weights_identity(settings.weights)
    source: tuple[object, ...]
    if settings.method == "autoencoder":
        source = (
            digest(pixels),
            settings.model_dump(include={"kimg", "width", "seed"}),
            content_digest(Path(autoencoder.__file__)),
        )
    else:
        source = (settings.method, settings.size, weights)

    @cache
    def network() -> Callable[[torch.Tensor], torch.Tensor]:
        if settings.method == "autoencoder":
            trained = autoencoder.train_autoencoder(dataset, settings, device)
            return lambda images: trained(images / 127.5 - 1)[0]
        return Extractor(
            FeatureSettings(extractor=settings.method, size=settings.size, weights=settings.weights), device
        ).network

    @torch.no_grad()
    def encode(items: Indices) -> Floats:
        features = network()(torch.from_numpy(dataset.images(items)).to(device).permute(0, 3, 1, 2))
        progress.update(len(items))
        return features.half().cpu().numpy()

    def write(items: Indices, path: Path) -> None:
        with torch.enable_grad():
            network()
        np.save(path, np.concatenate([encode(part) for part in np.split(items, range(BATCH, len(items), BATCH))]))

    paths = []
    with tqdm(desc="Features", total=len(dataset), unit="img", disable=None) as progress:
        for start in range(0, len(dataset), SHARD_ROWS):
            key = digest(source, choose_dtype("auto", device), pixels[start : start + SHARD_ROWS])
            items = np.arange(start, min(start + SHARD_ROWS, len(dataset)))
            paths.append(cached("features", f"{key}.npy", partial(write, items)))
    return paths

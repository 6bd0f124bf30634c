"""Labels for pictures that have none: features, then PCA and mini-batch k-means (Sage et al. 2018)."""

from functools import cached_property, partial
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
from impasto_dataset.fields import Category, Floats
from impasto_dataset.shards import Shards
from impasto_evaluation.clustering import autoencoder
from impasto_evaluation.metrics.features import Extractor, FeatureNetwork
from impasto_evaluation.metrics.indexing import in_batches, random_subset
from impasto_evaluation.settings import ClusterSettings, FeatureSettings
from impasto_training.hardware import choose_dtype, keep_freed_memory

SHARD_ROWS = 8192
BATCH = 64
# PCA is fitted on at most this many pictures.
PCA_SAMPLES = 20_000


def add_clusters(dataset: Dataset, settings: ClusterSettings, out: Path, device: torch.device) -> Dataset:
    """Write `dataset` to `out` with one more category, which holds each picture's cluster."""
    check_addable(dataset, settings.field)
    if settings.clusters > len(dataset):
        raise ImpastoError(f"{len(dataset):,} pictures cannot fill {settings.clusters} clusters. Ask for fewer.")
    keep_freed_memory()
    with DATASET.claim(out):
        feature_shards = _FeatureCache(dataset, settings, device).shards()
        labels = assign_clusters(feature_shards, settings)
        names = tuple(str(cluster) for cluster in range(labels.max() + 1))
        field = Category(name=settings.field, values=names)
        return add_category(dataset, field, [names[label] for label in labels], out)


def assign_clusters(feature_shards: list[Path], settings: ClusterSettings) -> Indices:
    """Return the cluster of each row of some .npy files. Clusters are numbered by size, with the largest as 0."""
    pca = _fit_pca(feature_shards, settings)
    # Only the reduced features are ever all in memory.
    reduced = np.concatenate([pca.transform(np.load(path).astype(np.float32)) for path in feature_shards])
    batch_size = max(4096, 8 * settings.clusters)
    kmeans = MiniBatchKMeans(settings.clusters, batch_size=batch_size, n_init=5, random_state=settings.seed)
    labels = kmeans.fit_predict(reduced)

    largest_first = np.argsort(-np.bincount(labels), kind="stable")
    rank_of_cluster = np.argsort(largest_first)
    return rank_of_cluster[labels]


def _fit_pca(feature_shards: list[Path], settings: ClusterSettings) -> PCA:
    features = Shards(feature_shards)
    rows = random_subset(len(features), PCA_SAMPLES, np.random.default_rng(settings.seed))
    sample = features.take(rows).astype(np.float32)
    return PCA(min(settings.components, *sample.shape), random_state=settings.seed).fit(sample)


class _FeatureCache:
    """The features to cluster, cached shard by shard so that an interrupted run goes on and a second run is quick."""

    def __init__(self, dataset: Dataset, settings: ClusterSettings, device: torch.device) -> None:
        self._dataset = dataset
        self._settings = settings
        self._device = device
        self._picture_digests: list[str] = dataset.items["image_digest"].to_pylist()

    def shards(self) -> list[Path]:
        """Return the files of all the dataset's features, after computing those that are not cached."""
        network_identity = self._network_identity()
        dtype = choose_dtype("auto", self._device)
        paths = []
        with tqdm(desc="Features", total=len(self._dataset), unit="img", disable=None) as progress:
            for items in in_batches(np.arange(len(self._dataset)), SHARD_ROWS):
                key = digest(network_identity, dtype, [self._picture_digests[item] for item in items])
                paths.append(cached("features", f"{key}.npy", partial(self._write_shard, items, progress)))
        return paths

    def _network_identity(self) -> tuple[object, ...]:
        settings = self._settings
        if settings.method == "autoencoder":
            training = settings.model_dump(include={"kimg", "width", "seed"})
            return digest(self._picture_digests), training, content_digest(Path(autoencoder.__file__))
        weights = weights_identity(settings.weights) if settings.weights else None
        return settings.method, settings.size, weights

    @cached_property
    def _network(self) -> FeatureNetwork:
        """The network, which is loaded or trained only if a shard is missing."""
        settings = self._settings
        if settings.method == "autoencoder":
            trained = autoencoder.train_autoencoder(self._dataset, settings, self._device)
            return lambda images: trained.encode(images / 127.5 - 1)
        features = FeatureSettings(extractor=settings.method, size=settings.size, weights=settings.weights)
        return Extractor(features, self._device).network

    def _write_shard(self, items: Indices, progress: tqdm, path: Path) -> None:
        network = self._network
        parts: list[Floats] = []
        with torch.no_grad():
            for batch in in_batches(items, BATCH):
                images = torch.from_numpy(self._dataset.images(batch)).to(self._device).permute(0, 3, 1, 2)
                parts.append(network(images).half().cpu().numpy())
                progress.update(len(batch))
        np.save(path, np.concatenate(parts))

"""Every automatic metric of a generator, or of pictures from anywhere, against one dataset."""

import math
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import torch
from PIL import Image

from impasto_core.errors import ImpastoError
from impasto_dataset.conditions import ConditionTable, Drawn, Indices
from impasto_dataset.dataset import Dataset
from impasto_dataset.images import Pixels
from impasto_dataset.schema import Floats
from impasto_evaluation.metrics import distances, looks
from impasto_evaluation.metrics.copies import nearest, neighbour_sheet
from impasto_evaluation.metrics.cornia import Cornia
from impasto_evaluation.metrics.distances import Score
from impasto_evaluation.metrics.features import Extractor
from impasto_evaluation.metrics.probes import fit_probes
from impasto_evaluation.settings import EvaluateSettings
from impasto_training.engine.distributed import SINGLE_PROCESS, ProcessGroup
from impasto_training.generator import Generator, render
from impasto_training.pretrained.lpips import Lpips
from impasto_training.sampling import centre_of_mass, truncate

Scores = dict[tuple[str, ...], Score]
MIN_PICTURES = 4


class Suite:
    """`scores` collects the results by name, and `absent` the reasons for those left out.

    `neighbours` is the sheet of nearest training pictures.
    """

    def __init__(
        self, dataset: Dataset, settings: EvaluateSettings, device: torch.device, world: ProcessGroup = SINGLE_PROCESS
    ) -> None:
        if len(dataset) < MIN_PICTURES:
            raise ImpastoError(f"{dataset.path} has {len(dataset)} pictures; metrics need at least {MIN_PICTURES}.")
        self.dataset, self.settings, self.device = dataset, settings, device
        self.extractor, self.rng = Extractor(settings.features, device, world), np.random.default_rng(settings.seed)
        self.name = self.extractor.metric_name
        vgg = settings.copies.vgg
        self._lpips = Lpips(device, Path(vgg) if vgg else None) if settings.copies.samples else None
        self._cornia = Cornia(settings.looks.cornia, device) if settings.looks.cornia else None
        self.absent: dict[str, str] = {}
        self.real = self.extractor.of_dataset(dataset)
        self.scores: Scores = {}
        self.neighbours: Image.Image | None = None

    def score_pictures(self, count: int, pictures: Callable[[Indices], Pixels]) -> Floats:
        """The metrics that need no conditions. Returns the pictures' features."""
        if count < MIN_PICTURES:
            raise ImpastoError(f"There are {count} pictures to score; metrics need at least {MIN_PICTURES}.")
        fake = self.extractor(count, pictures, "Generated")
        self.scores[self.name("fid"),] = distances.compare(self.real, fake, self.rng)
        both = distances.precision_and_recall(self.real, fake, self.settings.subsample, self.rng)
        self.scores[self.name("precision"),], self.scores[self.name("recall"),] = both
        if self.settings.looks.samples:
            self._score_looks(min(count, self.settings.looks.samples), pictures, fake)
        if self._lpips:
            some = np.sort(self.rng.permutation(count)[: self.settings.copies.samples])
            neighbours = nearest(
                pixels := pictures(some), fake[some], self.dataset, self.real, self._lpips, self.device
            )
            closest = neighbours.distances[:, 0]
            context = {"generated": len(some), "median_lpips": float(np.median(closest))}
            self.scores["near_copy_rate",] = Score.share(closest < self.settings.copies.threshold, **context)
            self.neighbours = neighbour_sheet(pixels, neighbours, self.dataset)
        return fake

    def _score_looks(self, count: int, pictures: Callable[[Indices], Pixels], fake: Floats) -> None:
        """Each beside the same measure of as many real pictures."""
        rng = np.random.default_rng(self.settings.seed)
        sides = [
            looks.gather(draw, np.sort(rng.permutation(size)[:count]))
            for draw, size in ((pictures, len(fake)), (self.dataset.images, len(self.dataset)))
        ]
        measures: dict[str, Callable[[Pixels], Score]] = {
            "ms_ssim": partial(looks.diversity, pairs=self.settings.looks.pairs, rng=rng, device=self.device),
            "sharpness": looks.sharpness,
        }
        if self._cornia:
            measures["cornia"] = self._cornia
        else:
            self.absent["cornia"] = "it needs its authors' files; name their folder as evaluate.looks.cornia"
        found = {name: [measure(side) for side in sides] for name, measure in measures.items()}
        if (weights := self.extractor.class_weights) is not None:
            found["inception_score"] = [looks.inception_score(each @ weights.T, rng) for each in (fake, self.real)]
        else:
            self.absent["inception_score"] = "it needs `extractor: inception`"
        for name, (ours, real) in found.items():
            self.scores[name,] = Score(ours.value, ours.margin, {"real": real.value, "real_margin": real.margin})

    def score_generator(self, generator: Generator, centre: torch.Tensor, has_wildcards: bool) -> None:
        """One pass of untruncated samples, under the conditions of the dataset's items, serves most metrics."""
        count, table = self.settings.samples, ConditionTable(self.dataset, generator.schema)
        asked = table.draw_fields(np.resize(self.rng.permutation(len(self.dataset)), count), self.rng)
        c = generator.schema.join({name: drawn.vectors for name, drawn in asked.items()}, count)
        sampler = _Sampler(generator, centre, count, self.settings.seed)
        fake = self.score_pictures(count, sampler.pictures(c))
        if generator.schema.fields:
            self._score_conditions(table, fake, c, asked)
            self._score_adherence(table, fake, c, asked, sampler, has_wildcards)

    def _score_conditions(self, table: ConditionTable, fake: Floats, c: Floats, asked: dict[str, Drawn]) -> None:
        real_c, settings = table.draw(np.arange(len(self.dataset)), self.rng), self.settings
        for name, alpha in (("fjd", settings.fjd_alpha), ("fjd_auto", distances.automatic_alpha(self.real, real_c))):
            self.scores[self.name(name),] = distances.compare_jointly(self.real, real_c, fake, c, alpha, self.rng)
        by_field: Scores = {}
        for field, drawn in asked.items():
            members = list(table.members(field, settings.min_entry_support).items())
            chosen = dict(members[: math.ceil(len(members) * settings.entry_share)])
            if score := distances.compare_by_entry(self.real, chosen, fake, drawn.entries, settings.shuffles, self.rng):
                by_field[self.name("intra_fid"), field] = score
        if by_field:
            # The fields share their samples, so their errors do not average out.
            value, margin = np.mean([(score.value, score.margin) for score in by_field.values()], axis=0).tolist()
            self.scores[self.name("intra_fid_mean"),] = Score(value, margin)
            self.scores |= by_field

    def _score_adherence(
        self,
        table: ConditionTable,
        fake: Floats,
        c: Floats,
        asked: dict[str, Drawn],
        sampler: "_Sampler",
        has_wildcards: bool,
    ) -> None:
        probes = fit_probes(self.real, table, self.settings.min_entry_support, self.rng)
        count = min(self.settings.adherence.samples, len(c)) if probes else 0
        few = {name: Drawn(drawn.vectors[:count], drawn.entries[:count]) for name, drawn in asked.items()}
        truncated = {
            f"{centre}_psi_{psi * 100:03.0f}": self.extractor(count, sampler.pictures(c, psi, centre), f"psi {psi:g}")
            for centre in ("conditional", "global")
            for psi in (self.settings.adherence.psis if count else ())
        }
        for field, probe in probes.items():
            if not (score := probe.score(fake, asked[field])):
                continue
            passes = dict(truncated)
            if count and has_wildcards and len(asked) > 1:
                alone = table.schema.join({field: few[field].vectors}, count)
                passes["others_wildcards"] = self.extractor(count, sampler.pictures(alone), f"{field} alone")
            others = {"real": probe.real} | {name: probe.score(each, few[field]) for name, each in passes.items()}
            context = {"chance": probe.chance} | {name: each.value for name, each in others.items() if each}
            self.scores[self.name("adherence"), field] = Score(score.value, score.margin, dict(context))


class _Sampler:
    """Sample number i has the same z in every pass."""

    def __init__(self, generator: Generator, centre: torch.Tensor, count: int, seed: int) -> None:
        self.generator, self._global = generator, centre
        self._z = generator.prior.sample(count, torch.Generator().manual_seed(seed))
        self._centres: dict[bytes, torch.Tensor] = {}

    def pictures(self, c: Floats, psi: float = 1, centre: str = "conditional") -> Callable[[Indices], Pixels]:
        @torch.no_grad()
        def draw(rows: Indices) -> Pixels:
            device = self.generator.device
            w = self.generator.map(self._z[rows].to(device), torch.from_numpy(c[rows]).to(device))
            if psi != 1:
                w = truncate(w, self._global if centre == "global" else torch.stack([*map(self._centre, c[rows])]), psi)
            return render(self.generator, w)

        return draw

    def _centre(self, c: Floats) -> torch.Tensor:
        if (key := c.tobytes()) not in self._centres:
            self._centres[key] = centre_of_mass(self.generator, torch.from_numpy(c))
        return self._centres[key]

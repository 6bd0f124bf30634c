"""Whole training steps and generation, on the network sizes at which StyleGAN2-ADA is compared."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image

from impasto.bench.kernels import dtypes, short
from impasto.bench.settings import BenchSettings
from impasto.bench.timing import Row, Work, added_peak, interleaved, operations_per_second, release
from impasto_dataset.build.stage import build
from impasto_dataset.dataset import Dataset
from impasto_dataset.schema import Category, Schema
from impasto_dataset.settings import DatasetSettings
from impasto_training.augment import AdaSettings
from impasto_training.engine.batches import Batches
from impasto_training.engine.loop import Loop
from impasto_training.generator import Renderer
from impasto_training.models.sizes import NetworkSettings
from impasto_training.models.stylegan import StyleGan
from impasto_training.ops import reference_path
from impasto_training.recipes.stylegan import PATH_LENGTH_INTERVAL, R1_INTERVAL, StyleGanAda, StyleGanSettings

Other = Callable[..., Callable[[int], object]] | None
CLASSES, AUGMENTATION = 8, 0.6
SCHEMA = Schema(fields=(Category(name="class", values=tuple(map(str, range(CLASSES)))),))


def network_for(resolution: int, dtype: torch.dtype = torch.float32) -> NetworkSettings:
    base, most = (2048, 128) if resolution == 64 else (None, None)
    clamp = 256 if dtype == torch.float16 else None
    return NetworkSettings(z_dim=512, w_dim=512, channel_base=base, channel_max=most, clamp=clamp).sized(resolution)


def operations(resolution: int) -> tuple[float, float]:
    """Of the generator's and the discriminator's convolutions, for one picture."""
    channels, g, d = network_for(resolution).channels(resolution), 0.0, 0.0
    for size, own in channels.items():
        below = channels.get(size // 2, 0)
        both = 2 * size**2 * own * (9 * own + 9 * below / 4)
        g, d = g + both + 6 * size**2 * own, d + both + size**2 * own * below / 2
    return g, d


def _paths(settings: BenchSettings) -> dict[str, Callable[[], AbstractContextManager[None]]]:
    return {"tuned": nullcontext} | ({"plain": reference_path} if settings.plain else {})


def _within(path: Callable[[], AbstractContextManager[None]], work: Callable[..., Any], *arguments: Any) -> Any:
    with path():
        return work(*arguments)


def _case(resolution: int, batch: int, device: torch.device) -> dict[str, Any]:
    """What another implementation needs to know to do the same work."""
    sizes = network_for(resolution).model_dump(exclude={"clamp"})
    return sizes | {
        "resolution": resolution,
        "batch": batch,
        "c_dim": SCHEMA.width,
        "p": AUGMENTATION,
        "device": device,
    }


def random_dataset(resolution: int) -> Dataset:
    rng, root = np.random.default_rng(0), Path(f"images-{resolution}")
    for number in range(64):
        (folder := root / str(number % CLASSES)).mkdir(parents=True, exist_ok=True)
        Image.fromarray(rng.integers(256, size=(resolution, resolution, 3), dtype=np.uint8)).save(
            folder / f"{number}.bmp"
        )
    given: dict[str, Any] = {"images": root, "min_support": 1, "resolution": resolution}
    return build(DatasetSettings(**given), Path(f"dataset-{resolution}"))


def _our_step(dataset: Dataset, batch: int, device: torch.device, dtype: torch.dtype) -> Callable[[int], object]:
    ada = AdaSettings(p=AUGMENTATION, speed_kimg=1e9)
    settings = StyleGanSettings(batch=batch, network=network_for(dataset.resolution, dtype), ada=ada)
    settings = settings.resolve(dataset.resolution, len(dataset))
    recipe = StyleGanAda(settings, SCHEMA, dataset.resolution, device, dtype)
    return Loop(recipe, Batches(dataset, SCHEMA, settings, device)).step


def _cycle(step: Callable[[int], object], numbers: Iterator[int]) -> None:
    """Enough steps to hold each lazy regulariser in its true share."""
    for _ in range(R1_INTERVAL):
        step(next(numbers))


def _rows(
    part: str,
    name: str,
    unit: str,
    seconds: dict[str, float],
    peaks: dict[str, float],
    floors: dict[str, float],
    scale: float,
) -> Iterator[Row]:
    """One for each number format. The keys are such as 'tuned float32', and 'other'."""
    for dtype, floor in floors.items():
        keys = {key.split()[0]: key for key in seconds if key == "other" or key.split()[1] == dtype}
        values = {path: seconds[key] * scale for path, key in keys.items()} | {"floor": floor * scale}
        yield Row(
            part, f"{name}, {dtype}", unit, values, {path: peaks[key] for path, key in keys.items() if key in peaks}
        )


def training_rows(settings: BenchSettings, device: torch.device, other: Other) -> Iterator[Row]:
    for resolution in settings.resolutions or ((256, 512) if device.type == "cuda" else (64,)):
        dataset, batch, makers = random_dataset(resolution), settings.batch, dict[str, Callable[[], Any]]()
        for dtype in dtypes(settings, device):
            for name, path in _paths(settings).items():
                make = partial(_within, path, _our_step, dataset, batch, device, dtype)
                makers[f"{name} {short(dtype)}"] = lambda make=make, path=path: partial(_within, path, make())  # type: ignore[misc]
        if other:
            makers["other"] = partial(other, **_case(resolution, batch, device))
        works, peaks = dict[str, Work](), dict[str, float]()
        # Only the tuned path holds on to its memory between steps, so it comes last.
        for name, maker in reversed(makers.items()):
            with added_peak(device, peaks, name) as forget:
                (step := maker())(0)
                forget()
                step(0)
            works = {name: partial(_cycle, step, count())} | works
        release(device)
        g, d = operations(resolution)
        work = R1_INTERVAL * batch * (4 * g + 8 * d + 3 * g / PATH_LENGTH_INTERVAL + 6 * d / R1_INTERVAL)
        seconds = interleaved(works, device, settings.rounds)
        del works, step
        release(device)
        floors = {short(dtype): work / operations_per_second(device, dtype) for dtype in dtypes(settings, device)}
        name = f"{resolution} px, batch {batch}"
        yield from _rows("training", name, "s/kimg", seconds, peaks, floors, 1000 / (R1_INTERVAL * batch))


def _our_pictures(resolution: int, batch: int, device: torch.device, dtype: torch.dtype) -> Work:
    """From z on the device to pixels on the host."""
    generator = StyleGan(network_for(resolution, dtype), SCHEMA, resolution).to(device)
    generator.freeze(dtype)
    z, render = generator.prior.for_seeds(range(batch)).to(device), Renderer(generator)
    c = torch.eye(SCHEMA.width, device=device)[torch.arange(batch) % SCHEMA.width]
    return lambda: render(generator.map(z, c))


def generation_rows(settings: BenchSettings, device: torch.device, other: Other) -> Iterator[Row]:
    usual = [(512, settings.batch), (512, 1)] if device.type == "cuda" else [(64, settings.batch), (256, 4), (256, 1)]
    for resolution, batch in [(each, n) for each in settings.resolutions for n in (settings.batch, 1)] or usual:
        works, peaks = dict[str, Work](), dict[str, float]()
        makers: dict[str, tuple[Any, Callable[[], Any]]] = {
            f"{name} {short(dtype)}": (path, partial(_our_pictures, resolution, batch, device, dtype))
            for dtype in dtypes(settings, device)
            for name, path in _paths(settings).items()
        }
        if other:
            makers["other"] = (nullcontext, partial(other, **_case(resolution, batch, device)))
        for name, (path, make) in makers.items():
            with added_peak(device, peaks, name) as forget:
                (work := partial(_within, path, _within(path, make)))()
                forget()
                work()
            works[name] = work
        seconds, needed = interleaved(works, device, settings.rounds), batch * operations(resolution)[0]
        floors = {short(dtype): needed / operations_per_second(device, dtype) for dtype in dtypes(settings, device)}
        yield from _rows("generation", f"{resolution} px, batch {batch}", "ms", seconds, peaks, floors, 1000)

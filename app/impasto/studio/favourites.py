"""Files that leave and enter the page: favourites, downloads and dropped pictures."""

import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from PIL import Image

from impasto import edit
from impasto.boards import Board, open_pictures, save_pictures
from impasto.inversion import invert, picture_pixels
from impasto.latents import Latent
from impasto.model import Model
from impasto.provenance import read_record
from impasto.studio import messages
from impasto.studio.presentation import Json, data_url, described, shown
from impasto_core.errors import ImpastoError
from impasto_core.files import digest
from impasto_dataset.images import open_picture

VIDEO_STEPS, VIDEO_FPS = 24, 24
INVERSION_STEPS, SHOWN_EVERY = 300, 5


class Cancelled(Exception):
    """Nobody is watching the inversion any more."""


@contextmanager
def _scratch(name: str, data: bytes | None = None) -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, Path(name.replace("\0", "")).name[-60:].lstrip(".") or "picture")
        if data is not None:
            path.write_bytes(data)
        yield path


class Favourites:
    """Favourites are ordinary PNGs with their records, beside the model."""

    def __init__(self, model: Model, vgg: Path | None) -> None:
        self.model, self.folder, self._vgg = model, model.beside("favourites"), vgg

    def favourites(self, _: messages.Nothing) -> list[Json]:
        """The newest first. One that this model cannot open, as from before a new training, has a `problem`."""
        found = []
        for path in sorted(self.folder.glob("*.png"), key=lambda path: -path.stat().st_mtime_ns):
            try:
                own = described(open_pictures(self.model, path)[0], [_opening(str(path))])
            except ImpastoError as error:
                own = {"label": path.name, "problem": str(error)}
            found.append(own | {"name": path.name, "image": f"favourites/{path.name}"})
        return found

    def favourite(self, picture: messages.Picture) -> Json:
        name = f"{digest(self.model.card.fingerprint, picture.cell.model_dump())}.png"
        save_pictures(self.model, [(self.folder / name, picture.cell.latent(self.model))])
        return {"name": name}

    def forget(self, asked: messages.Name) -> Json:
        """It moves to a subfolder, so that a slip of the hand loses nothing."""
        if (self.folder / asked.name).exists():
            (self.folder / "removed").mkdir(exist_ok=True)
            (self.folder / asked.name).replace(self.folder / "removed" / asked.name)
        return {}

    def png(self, picture: messages.Picture) -> bytes:
        with _scratch("picture.png") as path:
            save_pictures(self.model, [(path, picture.cell.latent(self.model))])
            return path.read_bytes()

    def video(self, asked: messages.Video) -> bytes:
        stops = [each.cell.latent(self.model) for each in asked.stops]
        is_even = all(stop.truncation == stops[0].truncation for stop in stops)
        with _scratch("video.mp4") as path:
            Board([edit.interpolate(stops, VIDEO_STEPS, "z" if is_even else "w")]).save(path, VIDEO_FPS)
            return path.read_bytes()

    def open(self, name: str, data: bytes) -> Json | None:
        """The picture whose record this model can follow; None for any other, which has to be inverted."""
        with _scratch(name, data) as path:
            try:
                record = read_record(path)
            except ImpastoError:
                return None
        if record.model != self.model.card.fingerprint or not any(record.cells[:1]):
            return None
        return shown(self.model, [(record.cells[0][0].latent(self.model), [_opening(name)])])[0]

    def invert(
        self, name: str, data: bytes, report: Callable[[Json], None], pause: Callable[[], None], stop: threading.Event
    ) -> None:
        """Report the target, and then the picture every few steps. `pause` lets more urgent work go first."""
        try:
            target = open_picture(data, self.model.card.resolution)
            if target.width * target.height > messages.MAX_UPLOAD_PIXELS:
                raise ImpastoError(f"{name} has more than {messages.MAX_UPLOAD_PIXELS:,} pixels. Scale it down first.")
        except ImpastoError:
            raise
        except (OSError, ValueError, SyntaxError, Image.DecompressionBombError):
            raise ImpastoError(f"{name} is not a JPEG, PNG, WebP, GIF, BMP, TIFF or AVIF picture.") from None

        def watch(step: int, latents: list[Latent]) -> None:
            pause()
            if stop.is_set():
                raise Cancelled
            if step % SHOWN_EVERY == 0:
                code = f"latent = invert(model, [{name!r}], steps={INVERSION_STEPS})[0]"
                note = "" if step == INVERSION_STEPS else f"  # stopped at step {step}"
                picture = shown(self.model, [(latents[0], [code + note])])[0]
                report(
                    {"step": step, "steps": INVERSION_STEPS, "lpips": latents[0].origin["lpips"], "picture": picture}
                )

        with _scratch(name, data) as path:
            report({"target": data_url(Image.fromarray(picture_pixels(path, self.model.card.resolution, "stretch")))})
            invert(self.model, [path], steps=INVERSION_STEPS, vgg=self._vgg, watch=watch)


def _opening(name: str) -> str:
    return f"latent = open_pictures(model, {name!r})[0]"

"""The files that pictures and videos are written to, and how Impasto recognises its own among them."""

from pathlib import Path

from impasto_core.errors import ImpastoError
from impasto_core.outputs import OutputKind, has_mark
from impasto_training.storage.model_files import ModelCard

# A PNG holds its record in a text chunk under this key. A video holds the mark in its comment.
RECORD_KEY = "impasto"
VIDEO_MARK = "Made with Impasto"

VIDEO_SUFFIXES = (".gif", ".mp4")
UNSUPPORTED_SUFFIXES = (".jpg", ".jpeg", ".webp", ".mov", ".avi", ".webm", ".pdf", ".tif", ".tiff")

PICTURE_FILE = OutputKind("picture or video", has_mark(f"iTXt{RECORD_KEY}", VIDEO_MARK), keeps_earlier=True)


def check_output(path: Path) -> None:
    """Raise an ImpastoError unless a picture, a video or a folder of pictures may be written to `path`."""
    suffix = path.suffix.lower()
    if suffix in UNSUPPORTED_SUFFIXES:
        raise ImpastoError(f"Impasto does not write {suffix} files. Give a .png, .gif or .mp4, or a folder.")
    if suffix in (".png", *VIDEO_SUFFIXES) or not path.is_dir():
        PICTURE_FILE.check(path)


def video_comment(card: ModelCard) -> str:
    """Return the comment by which a video names the model that made it."""
    comment = f"{VIDEO_MARK}, model {card.fingerprint}"
    if card.synthetic:
        comment += ", trained on synthetic data"
    return comment

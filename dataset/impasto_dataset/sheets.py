"""Laying pictures out in labelled rows."""

import math
import textwrap
from collections.abc import Sequence

from PIL import Image, ImageDraw

from impasto_core.inputs.names import tidy
from impasto_dataset.fonts import runs
from impasto_dataset.images import Pixels

PAPER = "#faf8f4"
INK = "#26231f"

# These are in pixels.
GAP = 2
TEXT_MARGIN = 6
HEADER_LINE_HEIGHT = 22
LABEL_LINE_HEIGHT = 16
LABEL_WIDTH = 190
MIN_PICTURES_WIDTH = 330

LABEL_LETTERS_PER_LINE = 25
MAX_TEXT_LENGTH = 200
ROWS_PER_BLOCK = 10
MAX_BLOCKS = 3


def sheet(
    rows: Sequence[tuple[str, Pixels]],
    title: str,
    synthetic: bool,
    cell: int = 64,
    columns: Sequence[str] = (),
    flow: bool = True,
) -> Image.Image:
    """Return a sheet on which each row is a label and some pictures, [N, height, width, 3], drawn `cell` pixels wide.

    `columns` are headings above the pictures. With `flow`, many rows run on into up to three blocks side by side. A
    sheet of `synthetic` data says so under its title.
    """
    block_count = min(MAX_BLOCKS, math.ceil(len(rows) / ROWS_PER_BLOCK)) if flow else 1
    rows_per_block = math.ceil(len(rows) / block_count)
    step = cell + GAP
    label_width = LABEL_WIDTH if any(label for label, _ in rows) else 0
    longest_row = max(len(pictures) for _, pictures in rows)
    block_width = label_width + max(MIN_PICTURES_WIDTH, step * longest_row) + GAP
    header_lines = 1 + int(synthetic) + int(bool(columns))
    top = HEADER_LINE_HEIGHT * header_lines + TEXT_MARGIN
    canvas = Image.new("RGB", (block_width * block_count, top + step * rows_per_block + GAP), PAPER)

    _write(canvas, title, x=0, y=HEADER_LINE_HEIGHT // 2 + 3, width=canvas.width)
    if synthetic:
        notice = "SYNTHETIC data: drawn by Impasto, not by people"
        _write(canvas, notice, x=0, y=HEADER_LINE_HEIGHT * 3 // 2 + 1, width=canvas.width)
    for number, heading in enumerate(columns):
        _write(canvas, heading, x=label_width + number * step - 4, y=top - HEADER_LINE_HEIGHT // 2, width=step + 10)

    for number, (label, pictures) in enumerate(rows):
        block, row = divmod(number, rows_per_block)
        left = block * block_width
        y = top + row * step
        _write_label(canvas, label, left, y, height=cell)
        for column, pixels in enumerate(pictures):
            # Small pictures keep their hard pixels, so that the sheet shows no detail that they lack.
            method = Image.Resampling.NEAREST if len(pixels) <= cell else Image.Resampling.LANCZOS
            tile = Image.fromarray(pixels).resize((cell, cell), method)
            canvas.paste(tile, (left + label_width + GAP + column * step, y))
    return canvas


def _write_label(canvas: Image.Image, label: str, left: int, top: int, height: int) -> None:
    """Write a row's label in as many lines as fit its height, centred on it."""
    max_lines = height // LABEL_LINE_HEIGHT
    lines = textwrap.wrap(label.replace(";", "; "), LABEL_LETTERS_PER_LINE, max_lines=max_lines, placeholder="...")
    first_middle = top + (height - LABEL_LINE_HEIGHT * (len(lines) - 1)) // 2
    for number, line in enumerate(lines):
        _write(canvas, line, left, first_middle + number * LABEL_LINE_HEIGHT, LABEL_WIDTH)


def _write(canvas: Image.Image, text: str, x: int, y: int, width: int) -> None:
    """Write one line whose middle is at the height `y`, cut short if it is wider than `width`."""
    text = tidy(text[:MAX_TEXT_LENGTH])
    while len(text) > 3 and sum(font.getlength(piece) for piece, font in runs(text)) > width - 2 * TEXT_MARGIN:
        text = text[:-4] + "..."
    draw = ImageDraw.Draw(canvas)
    position = float(x + TEXT_MARGIN)
    for piece, font in runs(text):
        draw.text((position, y), piece, INK, font, anchor="lm")
        position += font.getlength(piece)

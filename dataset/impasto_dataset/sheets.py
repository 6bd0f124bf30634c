"""Pictures laid out in labelled rows."""

import textwrap
import unicodedata
from collections.abc import Sequence

from PIL import Image, ImageDraw, ImageFont

from impasto_dataset.images import Pixels

GAP, LINE, LABEL_WIDTH = 2, 22, 190
LABEL_LINE, LABEL_LETTERS = 16, 25
PAPER, INK = "#faf8f4", "#26231f"


def sheet(
    rows: Sequence[tuple[str, Pixels]],
    title: str,
    synthetic: bool,
    cell: int = 64,
    columns: Sequence[str] = (),
    flow: bool = True,
) -> Image.Image:
    """Each row is a label and pictures [N, height, width, 3]. With `flow`, many rows run into blocks side by side."""
    height = -(-len(rows) // min(3 if flow else 1, -(-len(rows) // 10)))
    blocks = [rows[start : start + height] for start in range(0, len(rows), height)]
    label_width = LABEL_WIDTH if any(label for label, _ in rows) else 0
    step = cell + GAP
    block_width = label_width + max(330, step * max(len(pictures) for _, pictures in rows)) + GAP
    top = LINE * (1 + synthetic + bool(columns)) + 6
    canvas = Image.new("RGB", (block_width * len(blocks), top + step * height + GAP), PAPER)
    draw, font = ImageDraw.Draw(canvas), ImageFont.load_default(14)

    def write(text: str, x: int, y: int, width: int) -> None:
        # The bundled font has few letters beyond ASCII.
        text = "".join(c for c in unicodedata.normalize("NFKD", text[:200]) if not unicodedata.combining(c))
        while len(text) > 3 and font.getlength(text) > width - 12:
            text = text[:-4] + "..."
        draw.text((x + 6, y), text, INK, font, anchor="lm")

    write(title, 0, LINE // 2 + 3, canvas.width)
    if synthetic:
        write("SYNTHETIC data: drawn by Impasto, not by people", 0, LINE * 3 // 2 + 1, canvas.width)
    for number, label in enumerate(columns):
        write(label, label_width + number * step - 4, top - LINE // 2, step + 10)
    for number, block in enumerate(blocks):
        for row, (label, pictures) in enumerate(block):
            left, y = number * block_width, top + row * step
            lines = textwrap.wrap(
                label.replace(";", "; "), LABEL_LETTERS, max_lines=cell // LABEL_LINE, placeholder="..."
            )
            for i, line in enumerate(lines):
                write(line, left, y + (cell + LABEL_LINE * (2 * i + 1 - len(lines))) // 2, label_width)
            for column, pixels in enumerate(pictures):
                method = Image.Resampling.NEAREST if len(pixels) <= cell else Image.Resampling.LANCZOS
                tile = Image.fromarray(pixels).resize((cell, cell), method)
                canvas.paste(tile, (left + label_width + GAP + column * step, y))
    return canvas

"""The evaluation page, which leads with pictures and a few figures in plain words, and the folder that holds it."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from PIL import Image, ImageColor

from impasto_core.folders import FolderFormat
from impasto_core.markdown import escape
from impasto_core.outputs import OutputKind
from impasto_dataset.sheets import PAPER
from impasto_evaluation.reports.results import DISTANCE, HELD_OUT, Results, format_number

PAGE = "report.md"
NEAREST = "nearest.png"
SAMPLES = "samples.png"


def _files_without_header(folder: Path) -> list[Path]:
    """Return Impasto's files in an evaluation folder of the kind that had no header."""
    page = folder / PAGE
    if not page.is_file() or b"| Metric | Value, 95% interval |" not in page.read_bytes():
        return []
    sheets = [folder / NEAREST, *folder.glob("clusters/*.png")]
    return [page, *filter(_is_sheet, sheets)]


def _is_sheet(path: Path) -> bool:
    """Tell whether a file is one of Impasto's sheets, by the colour of its paper."""
    try:
        with Image.open(path, formats=["PNG"]) as picture:
            return picture.getpixel((0, 0)) == ImageColor.getrgb(PAPER)
    except OSError:
        return False


EVALUATION = FolderFormat("evaluation", 1, "evaluation.json", (PAGE,), find_unheaded=_files_without_header)
SAMPLE_SHEET = OutputKind("sample sheet", _is_sheet)


def write_page(
    folder: Path,
    results: Results,
    samples: Image.Image | None,
    nearest: Image.Image | None,
    clusters: Iterable[tuple[str, Image.Image]] = (),
) -> None:
    """Write the page and its sheets to `folder`, which is claimed as an EVALUATION.

    The sheet of `samples` goes beside the folder, because git keeps that one and ignores the others, which show
    training pictures.
    """
    with EVALUATION.write(folder) as partial:
        page = _page(results, has_samples=samples is not None, has_nearest=nearest is not None)
        (partial / PAGE).write_text(page, "utf-8")
        if nearest:
            nearest.save(partial / NEAREST, optimize=True)
        for name, cluster_sheet in clusters:
            (partial / "clusters").mkdir(exist_ok=True)
            cluster_sheet.save(partial / "clusters" / f"{name}.png", optimize=True)
        EVALUATION.write_header(partial, {})
    if samples:
        with SAMPLE_SHEET.write(folder.parent / SAMPLES) as partial:
            samples.save(partial, optimize=True)


def _page(results: Results, has_samples: bool, has_nearest: bool) -> str:
    paragraphs = ["# Evaluation, on synthetic data" if results.synthetic else "# Evaluation"]
    if has_samples:
        paragraphs.append(f"![Samples, with the same seeds in every row](../{SAMPLES})")
    paragraphs.append("\n".join(f"- {escape(sentence)}" for sentence in summary(results)))
    if has_nearest:
        paragraphs += ["## Nearest training pictures", f"![Samples beside their nearest training pictures]({NEAREST})"]
    paragraphs += ["## All metrics", results.table()]
    return "\n\n".join(paragraphs) + "\n"


def summary(results: Results) -> list[str]:
    """Return the main figures as sentences of plain text, each with the name of its metric."""
    sentences = [*_on_likeness(results), *_on_conditions(results), *_on_memorising(results)]
    if results.model and results.model.history:
        sentences.append(f"The model was {results.model.history}, so its settings alone do not reproduce it.")
    return sentences + [f"There is no {name}: {reason}." for name, reason in results.absent.items()]


def _on_likeness(results: Results) -> Iterator[str]:
    for name, score in results.find(r"precision\w*").items():
        yield f"{score.value:.0%} of the samples resemble some real picture ({name})."
    for name, score in results.find(r"recall\w*").items():
        yield f"{score.value:.0%} of the real pictures resemble some sample, which measures variety ({name})."
    for pattern, subject in ((DISTANCE, "pictures"), (r"fjd_auto\w*", "pictures with their conditions")):
        for name, score in results.find(pattern).items():
            yield (
                f"The distance to the real {subject} is {format_number(score.value)}, where lower is better and "
                f"real pictures score {format_number(score.details['floor'])} among themselves ({name})."
            )


def _on_conditions(results: Results) -> Iterator[str]:
    for name, score in results.find(r"adherence\w*\..*").items():
        _, _, field = name.partition(".")
        yardsticks = f"chance is {score.details['chance']:.0%}"
        if "real" in score.details:
            yardsticks += f" and real pictures score {score.details['real']:.0%}"
        yield f"Samples follow the requested {field} {score.value:.0%} of the time, where {yardsticks} ({name})."
    for name, score in results.find("e_qual").items():
        yield f"A person found that the samples match {score.value:.0%} of their conditions ({name})."


def _on_memorising(results: Results) -> Iterator[str]:
    for name, score in results.find("near_copy_rate").items():
        searched = format_number(score.details["generated"])
        yield f"{score.value:.0%} of {searched} samples are near copies of a training picture ({name})."
    for name, on_held_out in results.find(HELD_OUT + DISTANCE).items():
        on_training = results.scores[name.removeprefix(HELD_OUT)]
        # The two parts differ in size, which biases the Fréchet distance but not the kernel distance.
        yield (
            f"The kernel distance is {format_number(on_held_out.details['kid'])} to the held-out pictures and "
            f"{format_number(on_training.details['kid'])} to the training pictures, where a wide gap means "
            f"overfitting (kid, beside {name})."
        )

"""The two papers' tables of results, filled in from our metrics files."""

from collections.abc import Mapping
from dataclasses import dataclass

from impasto_core.markdown import escape, table
from impasto_evaluation.reports.results import DISTANCE, Results, format_score
from impasto_evaluation.score import Score

MISSING = "–"


@dataclass(frozen=True)
class PaperRow:
    """A row of the art paper's Table 2: its label, the pattern of our metric, and each model's published figure."""

    label: str
    pattern: str
    published: dict[str, float]


PAPER_MODELS = ("GAN_T", "GAN_ESG", "GAN_ESGPT")
PAPER_ROWS = (
    PaperRow("FID", DISTANCE, {"GAN_T": 5.38, "GAN_ESG": 5.37, "GAN_ESGPT": 4.67}),
    PaperRow("Emotion Intra-FID", r"intra_\w+\.emotion", {"GAN_ESG": 10.51, "GAN_ESGPT": 9.74}),
    PaperRow("Style Intra-FID", r"intra_\w+\.style", {"GAN_ESG": 9.23, "GAN_ESGPT": 7.98}),
    PaperRow("Genre Intra-FID", r"intra_\w+\.genre", {"GAN_ESG": 8.19, "GAN_ESGPT": 7.31}),
    PaperRow("Painter Intra-FID", r"intra_\w+\.painter", {"GAN_ESGPT": 8.65}),
    PaperRow("Content-Tag Intra-FID", r"intra_\w+\.tags", {"GAN_T": 5.46, "GAN_ESGPT": 6.83}),
    PaperRow("Intra-FID (average)", r"intra_fi?d_mean\w*", {"GAN_T": 5.46, "GAN_ESG": 9.31, "GAN_ESGPT": 8.10}),
    PaperRow("FJD", r"fjd(?!_auto)\w*", {"GAN_T": 9.42, "GAN_ESG": 9.29, "GAN_ESGPT": 8.47}),
    PaperRow("e_qual", r"e_qual", {"GAN_T": 0.91, "GAN_ESG": 0.88, "GAN_ESGPT": 0.83}),
    PaperRow("e_art", r"e_art\w*", {"GAN_T": 8.11, "GAN_ESG": 10.42, "GAN_ESGPT": 9.69}),
)

LOGO_COLUMNS = {
    "CORNIA": "cornia",
    "Diversity (MS-SSIM)": "ms_ssim",
    "Sharpness": "sharpness",
    "Inception Score": "inception_score",
    "Fréchet distance": DISTANCE,
    "In own cluster": r"adherence\w*\..*",
}


def _find(results: Results, pattern: str) -> Score | None:
    """Return the first score whose name matches `pattern`."""
    return next(iter(results.find(pattern).values()), None)


def paper_table(models: Mapping[str, Results]) -> str:
    """Return Table 2 of Dobler et al. (2022) in Markdown. A model named as in the paper gets its published figures."""
    distance_names = {name for results in models.values() for name in results.find(DISTANCE)}
    uses_inception = distance_names == {"fid"}

    headings = ["Metric"]
    for name in models:
        headings.append(name)
        if name in PAPER_MODELS:
            headings.append("published")

    rows = []
    for row in PAPER_ROWS:
        cells = [row.label if uses_inception else row.label.replace("FID", "FD")]
        for name, results in models.items():
            score = _find(results, row.pattern)
            cells.append(format_score(score) if score else MISSING)
            if name in PAPER_MODELS:
                cells.append(f"{row.published[name]:.2f}" if name in row.published else MISSING)
        rows.append(cells)

    notes = [
        "Ours have 95% intervals. e_qual and e_art appear once a person has answered `impasto review`.",
        "Intra-FID depends so much on the sample count that the published values are no yardstick for ours.",
    ]
    if not uses_inception:
        notes.append(f"Ours are {escape(', '.join(sorted(distance_names)))}; the published FIDs are on another scale.")
    if any(results.synthetic for results in models.values()):
        notes.append("Our models learnt from synthetic data.")
    return _page("Table 2", table(headings, rows), notes)


def logo_table(models: Mapping[str, Results], training: Mapping[str, tuple[str, str]]) -> str:
    """Return Table 1 of the supplement of Sage et al. (2018) in Markdown.

    `training` maps each model's name to its recipe and the length of its training.
    """
    rows = []
    real_cells = dict.fromkeys(LOGO_COLUMNS, MISSING)
    absent: dict[str, str] = {}
    for name, results in models.items():
        cells = [name, *training[name]]
        for label, pattern in LOGO_COLUMNS.items():
            score = _find(results, pattern)
            cells.append(_logo_cell(score))
            if score and "real_margin" in score.details:
                real_cells[label] = format_score(Score(score.details["real"], score.details["real_margin"]))
        rows.append(cells)
        absent |= results.absent
    rows.append(["Real pictures", "", "", *real_cells.values()])

    notes = ["Intervals are 95%. Lower MS-SSIM is more diverse."]
    notes += [f"There is no {metric}: {reason}." for metric, reason in absent.items()]
    return _page("Table 1", table(["Model", "Recipe", "Training", *LOGO_COLUMNS], rows), notes)


def _logo_cell(score: Score | None) -> str:
    if score is None:
        return MISSING
    if "chance" in score.details:
        return f"{format_score(score)} (chance {score.details['chance']:.2f}, real {score.details.get('real', 0):.2f})"
    return format_score(score)


def _page(title: str, body: str, notes: list[str]) -> str:
    return "\n".join([f"# {title}", "", body, "", *notes, ""])

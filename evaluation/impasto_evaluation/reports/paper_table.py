"""The papers' tables, from our metrics files."""

import re
from typing import Any

from impasto_core.markdown import escape, table
from impasto_evaluation.reports.results import scores, with_margin

PAPER_MODELS = ("GAN_T", "GAN_ESG", "GAN_ESGPT")
# Row, our metric whatever the extractor, and the paper's figure for each of its models.
ROWS = (
    ("FID", r"fid|fd_\w+", (5.38, 5.37, 4.67)),
    ("Emotion Intra-FID", r"intra_\w+\.emotion", (None, 10.51, 9.74)),
    ("Style Intra-FID", r"intra_\w+\.style", (None, 9.23, 7.98)),
    ("Genre Intra-FID", r"intra_\w+\.genre", (None, 8.19, 7.31)),
    ("Painter Intra-FID", r"intra_\w+\.painter", (None, None, 8.65)),
    ("Content-Tag Intra-FID", r"intra_\w+\.tags", (5.46, None, 6.83)),
    ("Intra-FID (average)", r"intra_fi?d_mean\w*", (5.46, 9.31, 8.10)),
    ("FJD", r"fjd(?!_auto)\w*", (9.42, 9.29, 8.47)),
    ("e_qual", r"e_qual", (0.91, 0.88, 0.83)),
    ("e_art", r"e_art\w*", (8.11, 10.42, 9.69)),
)


def paper_table(results: dict[str, dict[str, Any]]) -> str:
    """Table 2 of Dobler et al. 2022, beside the published figures. `results` maps a model's name to its metrics."""
    found = {name: scores(each) for name, each in results.items()}
    distances = {metric for each in found.values() for metric in each if re.fullmatch(ROWS[0][1], metric)}
    is_canonical = distances == {"fid"}
    headings, rows = ["Metric"], [[label if is_canonical else label.replace("FID", "FD")] for label, _, _ in ROWS]
    for name, ours in found.items():
        headings += [name, "published"] if name in PAPER_MODELS else [name]
        for row, (_, pattern, published) in zip(rows, ROWS, strict=True):
            row.append(next((with_margin(score) for key, score in ours.items() if re.fullmatch(pattern, key)), "–"))
            if name in PAPER_MODELS:
                figure = published[PAPER_MODELS.index(name)]
                row.append("–" if figure is None else f"{figure:.2f}")
    notes = [
        "Ours have 95% intervals. e_qual and e_art appear once a person has answered `impasto review`.",
        "Intra-FID depends so much on the sample count that the published values are no yardstick for ours.",
    ]
    if not is_canonical:
        notes.append(f"Ours are {escape(', '.join(sorted(distances)))}; the published FIDs are on another scale.")
    if any(each["synthetic"] for each in results.values()):
        notes.append("Our models learnt from synthetic data.")
    return f"# Table 2\n\n{table(headings, rows)}\n\n" + "\n".join(notes) + "\n"


def logo_table(results: dict[str, dict[str, Any]], budgets: dict[str, tuple[str, str]]) -> str:
    """Table 1 of Sage et al.'s supplement. `budgets` maps a model's name to its recipe and its training."""
    patterns = {
        "CORNIA": "cornia",
        "Diversity (MS-SSIM)": "ms_ssim",
        "Sharpness": "sharpness",
        "Inception Score": "inception_score",
    }
    patterns |= {"Fréchet distance": ROWS[0][1], "In own cluster": r"adherence\w*\..*"}
    rows, real = [], dict.fromkeys(patterns, "–")
    for name, each in results.items():
        cells = []
        for label, pattern in patterns.items():
            score = next((s for key, s in scores(each).items() if re.fullmatch(pattern, key)), None)
            cells.append(with_margin(score) if score else "–")
            if score and "real_margin" in score:
                real[label] = with_margin({"value": score["real"], "margin": score["real_margin"]})
            elif score and "chance" in score:
                cells[-1] += f" (chance {score['chance']:.2f}, real {score.get('real', 0):.2f})"
        rows.append([name, *budgets[name], *cells])
    absent = {name: why for each in results.values() for name, why in each.get("absent", {}).items()}
    notes = [
        "Intervals are 95%. Lower MS-SSIM is more diverse.",
        *(f"There is no {name}: {why}." for name, why in absent.items()),
    ]
    rows.append(["Real pictures", "", "", *real.values()])
    return f"# Table 1\n\n{table(['Model', 'Recipe', 'Training', *patterns], rows)}\n\n" + "\n".join(notes) + "\n"

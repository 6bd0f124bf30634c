"""Table 2 puts our figures beside the published ones, under names that say which features were used."""

from impasto_evaluation.reports.paper_table import paper_table
from impasto_evaluation.reports.results import Results
from impasto_evaluation.score import Score


def results(values):
    return Results({name: Score(value, margin=1) for name, value in values.items()})


def test_a_model_named_as_in_the_paper_gets_the_published_figures():
    ours = results({"fid": 7, "fjd_auto": 9, "fjd": 8, "intra_fid.style": 6, "intra_fid_mean": 5})

    text = paper_table({"GAN_ESG": ours})

    assert "| FID | 7 ± 1 | 5.37 |" in text
    assert "| FJD | 8 ± 1 | 9.29 |" in text
    assert "| Style Intra-FID | 6 ± 1 | 9.23 |" in text
    assert "| e_art | – | 10.42 |" in text


def test_a_distance_on_other_features_is_not_called_fid():
    assert "| FD | 7 ± 1 |\n" in paper_table({"main": results({"fd_dinov2_small_112": 7})})

"""An evaluation replaces only its own earlier files: neither another evaluation's nor a user's."""

import json
import shutil
from pathlib import Path

import pytest

from impasto_evaluation.destination import Destination


@pytest.mark.parametrize(
    ("model", "other_dataset", "out", "metrics", "reports"),
    [
        ("models/main", None, None, "metrics/main.json", "reports/main"),
        ("models/main", None, "metrics/main.json", "metrics/main.json", "reports/main"),
        ("models/main", None, "metrics/main_test.json", "metrics/main_test.json", "reports/main_test"),
        ("models/main", None, "elsewhere/main.json", "elsewhere/main.json", "reports/main-main"),
        ("models/main", "data/other", None, "metrics/main-on-other.json", "reports/main-on-other"),
        ("theirs/main", None, None, "metrics/theirs-main.json", "reports/theirs-main"),
    ],
)
def test_only_a_models_usual_evaluation_goes_to_its_own_reports(model, other_dataset, out, metrics, reports):
    Path("models/main").mkdir(parents=True)

    destination = Destination.for_model(Path(model), other_dataset and Path(other_dataset), out and Path(out))

    assert destination == Destination(Path(metrics), Path(reports))


def test_a_folder_of_pictures_does_not_take_a_models_name():
    Path("models/main").mkdir(parents=True)
    assert Destination.for_pictures(Path("samples/main"), out=None).reports == Path("reports/samples-main")


@pytest.fixture
def project(gallery, model_folder, quick_settings, colour_features):
    """Lay the gallery and its model out as a project does."""
    shutil.copytree(gallery.path, "data/dataset")
    shutil.copytree(model_folder, "models/main")
    Path("params.yaml").write_text(json.dumps({"evaluate": quick_settings}))


@pytest.mark.parametrize(
    "name",
    ["metrics/main.json", "metrics/main.details.json", "reports/main/samples.png", "reports/main/evaluation/report.md"],
)
def test_a_users_file_in_the_way_stops_the_run_and_stays(name, project, cli):
    path = Path(name)
    path.parent.mkdir(parents=True)
    path.write_text("mine")

    assert "Impasto did not write" in cli("evaluate", status=2)
    assert path.read_text() == "mine"


def test_evaluating_again_keeps_a_users_files_among_the_reports(project, cli):
    cli("evaluate")
    notes = Path("reports/main/evaluation/notes.md")
    notes.write_text("mine")

    cli("evaluate")

    assert notes.read_text() == "mine"


def test_a_page_from_before_folders_had_headers_is_replaced(project, cli):
    page = Path("reports/main/evaluation/report.md")
    page.parent.mkdir(parents=True)
    page.write_text("# Metrics\n\n| Metric | Value, 95% interval | Beside it |\n")

    cli("evaluate")

    assert page.read_text().startswith("# Evaluation")

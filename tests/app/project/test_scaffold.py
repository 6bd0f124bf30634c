"""`impasto init` writes a project that works after a clone, and harms nothing that was there."""

from pathlib import Path

import pytest
from dvc.repo import Repo

from impasto.project.params import parse_params
from makers import build_dataset, write_pictures
from projects import run, snapshot


def stage_commands(project):
    with Repo(project) as repo:
        return {stage.name: stage.cmd for stage in repo.index.stages}


def read_params(project):
    return parse_params(Path(project, "params.yaml").read_bytes())


def test_the_paper_preset_has_the_papers_three_models(cli):
    cli("init", "p", "--preset", "paper")
    models = ("GAN_T", "GAN_ESG", "GAN_ESGPT")
    per_model = [f"{stage}@{name}" for stage in ("train", "evaluate") for name in models]
    assert list(stage_commands("p")) == ["crawl", "dataset", *per_model, "table"]
    assert read_params("p").training("GAN_T").conditions == ("tags",)
    with Repo("p") as repo:
        assert repo.config["core"]["analytics"] is False
    assert "already has a params.yaml" in cli("init", "p", status=2)


@pytest.mark.parametrize(
    ("flags", "crawl"),
    [
        ([], "impasto crawl brands --out data/crawl"),
        (["--sites", "sites.txt"], "impasto crawl favicons --out data/crawl"),
        (["--images", "p/data/crawl"], None),
    ],
)
def test_the_logos_preset_clusters_and_crawls_unless_it_is_given_pictures(cli, flags, crawl):
    Path("sites.txt").write_text("example.org")
    if crawl is None:
        write_pictures("p/data/crawl/images", ["1.png"])
    cli("init", "p", "--preset", "logos", "--clusters", 5, *flags)
    commands = stage_commands("p")
    assert commands.pop("crawl", None) == crawl
    assert list(commands) == ["dataset", "cluster", "train@main", "evaluate@main", "table"]
    assert "--dataset data/clustered" in commands["train@main"]
    assert read_params("p").cluster.clusters == 5
    assert read_params("p").training("main").recipe == "impasto"


@pytest.mark.parametrize(
    ("files", "command", "message"),
    [
        (["photos/1.png", "data/dataset/cats/1.png"], "init . --images photos", "data/dataset, which exists"),
        (["photos/1.png", "models/main/mine.pkl"], "init . --images photos", "models/main, which exists"),
        (["data/crawl/1.png"], "init . --preset sample", "data/crawl, which exists"),
        (["data/dataset/cats/1.png"], "init . --images data/dataset/cats", "lies inside the output"),
        (["1.png"], "init mine --images .", "inside --images"),
        (["data/1.png"], "init . --images data", "inside --images"),
        (["metrics"], "init . --preset sample", "metrics is no folder"),
        (["p"], "init p", "p is no folder"),
    ],
)
def test_a_project_that_would_overlap_the_users_files_is_refused_before_anything_is_written(
    cli, files, command, message
):
    write_pictures(".", files)
    before = snapshot()
    assert message in cli(*command.split(), status=2)
    assert snapshot() == before


def test_what_the_folder_holds_is_kept(cli):
    write_pictures("images", ["1.png"])
    build_dataset("data/dataset")
    Path("readme.txt").write_text("mine")
    Path(".gitignore").write_text("/data/\n*.psd")
    cli("init", ".", "--images", "images")
    assert not Path("README.md").exists()
    ignored = Path(".gitignore").read_text().splitlines()
    assert ignored[:3] == ["/data/", "*.psd", "/.impasto/"]
    assert ignored.count("/data/") == 1


@pytest.mark.parametrize(("configuration", "branch"), [("", "main"), ("[init]\ndefaultBranch = trunk", "trunk")])
def test_the_branch_is_the_users_default_or_main(cli, tmp_path, monkeypatch, configuration, branch):
    Path("gitconfig").write_text(configuration)
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / "gitconfig"))
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    cli("init", "p", "--preset", "sample")
    assert run("git", "-C", "p", "branch", "--show-current").strip() == branch
    assert "dvc repro" in Path("p/README.md").read_text()


@pytest.mark.parametrize(
    ("given", "recorded"),
    [("repository/art", "../art"), ("repository/link", "../link"), ("repository/../outside", "{tmp_path}/outside")],
)
def test_a_path_is_relative_if_a_clone_would_have_it(cli, tmp_path, given, recorded):
    write_pictures(".", ["repository/art/1.png", "outside/1.png"])
    Path("repository/link").symlink_to(tmp_path / "outside")
    run("git", "init", "repository")
    cli("init", "repository/study", "--images", tmp_path / given)
    assert read_params("repository/study").dataset.images == Path(recorded.format(tmp_path=tmp_path))
    assert 'working-directory: "study"' in Path("repository/.github/workflows/impasto-study.yml").read_text()

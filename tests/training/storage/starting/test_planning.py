"""How training begins: which earlier work it goes on from, and what it says about that."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors.torch import load_file

import impasto
from impasto_training.recipes import stylegan
from makers import write_pictures
from runs import record_steps


def generator_weights(name="main"):
    return load_file(f"models/{name}/generator.safetensors")


def test_a_new_run_says_what_differs_from_the_nearest_earlier_one(project):
    assert "Starting afresh: this project has no earlier run" in project.train()
    project.set_params(seed=1, mirror=True)
    assert "seed has changed from 0 to 1; mirror has changed from false to true" in project.train()

    project.set_params(seed=1, mirror=True, ada={"target": 0.5})
    output = project.train()
    assert "ada.target has changed from 0.6 to 0.5." in output
    assert "seed" not in output
    assert "the source code has changed" in project.train("--match-code")


def test_a_run_keeps_the_defaults_that_it_began_with(project, monkeypatch):
    project.train()
    monkeypatch.setattr(stylegan, "PUBLISHED_RATE", 0.001)

    output = project.train("--kimg", 0.012)
    assert "It keeps learning_rate: 0.0025" in output
    assert "Resuming at 0.008 kimg" in output
    assert project.card().settings.learning_rate == 0.0025

    assert "Starting afresh: --restart" in project.train("--restart")
    assert project.card().settings.learning_rate == 0.001


def test_deleting_a_key_is_a_change_so_a_baseline_never_resumes_its_ablation(project):
    project.set_params(style_mixing=0)
    project.train()
    project.set_params()

    assert "style_mixing has changed from 0.0 to 0.9" in project.train()


def test_a_restart_runs_every_step_again_and_is_the_run_that_resumes(project, monkeypatch):
    project.train("--kimg", 0.012)
    steps = record_steps(monkeypatch)

    project.train("--restart", "--kimg", 0.004)
    project.train("--kimg", 0.012)

    assert steps == [0, 1, 2]
    assert len(list(Path(".impasto/checkpoints").iterdir())) == 2


def test_a_run_is_found_under_a_new_name_and_from_a_copied_state_folder(project, tmp_path, monkeypatch):
    project.train()
    shutil.copytree(tmp_path, tmp_path.with_name(f"{tmp_path.name}-copy"), copy_function=shutil.copyfile)
    monkeypatch.chdir(f"{tmp_path}-copy")
    shutil.rmtree("models")
    project.set_params(name="renamed")

    output = project.train("--kimg", 0.012)

    assert "which began as 'main'" in output
    assert "Resuming at 0.008 kimg" in output


def test_an_experiment_in_a_temporary_copy_finds_the_projects_run(project, tmp_path, monkeypatch):
    project.train()
    workspace = tmp_path / ".dvc/tmp/exps/one"
    shutil.copytree("data", workspace / "data")
    shutil.copy("params.yaml", workspace)
    monkeypatch.chdir(workspace)
    monkeypatch.setenv("DVC_ROOT", str(tmp_path))

    assert "Resuming at 0.008 kimg" in project.train("--kimg", 0.012)


@pytest.mark.parametrize("new_picture", ["a/new.png", "0-first-class/new.png"], ids=["picture", "picture and class"])
def test_added_data_goes_on_from_the_earlier_weights_and_says_so(new_picture, project):
    project.train()
    earlier = project.card()
    earlier_weights = generator_weights()
    write_pictures("others", [f"{index}.png" for index in range(7)])
    Path("images", new_picture).parent.mkdir(exist_ok=True)
    Path("others/6.png").rename(Path("images", new_picture))
    project.build()

    assert "only gained 1 picture and 1 label" in project.train("--kimg", 0)

    torch.testing.assert_close(generator_weights()["constant"], earlier_weights["constant"])
    assert "Resuming at 0 kimg" in project.train()
    history = f"continued from 0.008 kimg on the earlier dataset {earlier.dataset_fingerprint}"
    assert project.card().describe_warm_starts() == history
    assert history in project.cli("info", "models/main")

    project.train("--restart")
    assert project.card().warm_starts == ()


@pytest.mark.parametrize("change", ["removed", "relabelled"])
def test_any_other_change_of_the_data_starts_afresh(change, project):
    project.train()
    write_pictures("others", [f"{index}.png" for index in range(7)])
    Path("others/6.png").rename("images/a/new.png")
    Path("images/a/0.png").rename("images/b/0.png" if change == "relabelled" else "0.png")
    project.build()

    lost = "1 label" if change == "relabelled" else "1 picture and 1 label"
    assert f"the dataset has lost or changed {lost}." in project.train()
    assert project.card().warm_starts == ()


def test_without_warm_starts_the_model_is_the_one_that_a_clone_would_train(project):
    project.train()
    project.set_pictures(8)
    project.train()
    project.set_params(warm_start=False)

    assert "Starting afresh" in project.train()

    fingerprint = project.card().fingerprint
    shutil.rmtree(".impasto")
    assert "Starting afresh" in project.train("--out", "models/clone")
    assert project.card("clone").fingerprint == fingerprint


def test_a_stored_model_goes_on_without_its_checkpoints(project, monkeypatch):
    project.set_params(ada={"p": 0.5, "speed_kimg": 0.1, "target": 0.999})
    project.train("--kimg", 0.02)
    pulled = project.card()
    ada_p = load_file("models/main/training.safetensors")["ada.p"]
    assert ada_p != 0.5
    shutil.rmtree(".impasto")
    steps = record_steps(monkeypatch)

    assert "Going on from models/main at 0.02 kimg" in project.train("--kimg", 0.02)
    assert project.card() == pulled
    project.train("--kimg", 0.024)

    assert steps == [5]
    assert f"from the stored model {pulled.fingerprint}" in project.card().describe_warm_starts()
    assert load_file("models/main/training.safetensors")["ada.p"] == ada_p
    assert "Starting afresh" in project.train("--kimg", 0.004)


def test_a_model_can_start_from_itself_and_that_run_resumes(project):
    project.train()
    first = project.card().fingerprint
    project.set_params(start_from="models/main", seed=1)

    assert f"Starting from models/main, the model {first}" in project.train()
    assert "Resuming at 0.008 kimg" in project.train("--kimg", 0.012)
    assert project.card().settings.start_from == first


@pytest.mark.parametrize("flags", [(), ("--from", "models/main")], ids=["added data", "fine-tuning"])
def test_the_default_recipe_goes_on_with_a_new_class_and_resumes_there(flags, project):
    project.set_params(recipe="impasto", kimg=0.004)
    project.train()
    old = impasto.load(project.card().fingerprint, "cpu")
    write_pictures("others", [f"{index}.png" for index in range(7)])
    Path("images/0").mkdir()
    Path("others/6.png").rename("images/0/new.png")
    project.build()

    project.train("--kimg", 0, *flags)

    new = impasto.load("models/main", "cpu")
    assert new.schema.field("class").values == ("0", "a", "b")
    np.testing.assert_allclose(*(np.asarray(model.generate(0, {"class": "b"})[0], int) for model in (old, new)), atol=1)
    embeddings = [
        model.stored.discriminator().critic.embed(model.space.encode({"class": "b"})[None]) for model in (old, new)
    ]
    torch.testing.assert_close(*embeddings)

    # The first checkpoint has no optimiser state yet, and the second has Muon's.
    assert "Resuming at 0 kimg" in project.train(*flags)
    assert "Resuming at 0.004 kimg" in project.train("--kimg", 0.008, *flags)

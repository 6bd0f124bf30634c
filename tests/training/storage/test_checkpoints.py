"""Damaged checkpoints, and stray files among them."""

from pathlib import Path

import pytest
import torch

from impasto_core.errors import ImpastoError
from impasto_training.storage import checkpoints
from impasto_training.storage.runs import Run


class Counter:
    """The least that `Run.save` needs of a recipe."""

    images_per_step = 4

    def checkpoint_tensors(self):
        return {"state/layer.weight": torch.arange(1000.0), "optimizer/layer.weight/step": torch.tensor(3.0)}


def test_a_damaged_checkpoint_falls_back_to_the_one_before(damage, tmp_path):
    run = Run(tmp_path, record=None)
    for step in (1, 2, 3):
        run.save(step, Counter(), {"at": step}, keep=False)
    damage(checkpoints.checkpoint_path(tmp_path, 3))

    checkpoint = Run(tmp_path, record=None).resume(last_step=10)

    assert checkpoint.step == checkpoint.notes["at"] == 2
    torch.testing.assert_close(checkpoint.tensors, Counter().checkpoint_tensors())
    assert run.steps() == [2]


def test_only_the_kept_checkpoints_and_the_two_newest_stay_however_often_the_run_stops(tmp_path):
    for step in range(1, 8):
        run = Run(tmp_path, record=None)
        run.resume(last_step=None)
        run.save(step, Counter(), {}, keep=step == 3)

    assert run.steps() == [3, 6, 7]


def test_a_checkpoint_from_a_later_impasto_is_refused_and_left_alone(tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(checkpoints, "CHECKPOINT", checkpoints.Format("checkpoint", 3, migrations={1: dict, 2: dict}))
        path = checkpoints.write_checkpoint(tmp_path, 1, Counter().checkpoint_tensors(), {})

    with pytest.raises(ImpastoError, match="Upgrade Impasto"):
        Run(tmp_path, record=None).resume(last_step=1)
    assert path.exists()


def test_training_passes_over_damage_and_stray_files_and_ends_with_the_same_model(project):
    project.train("--kimg", 0.004)
    project.train("--kimg", 0.008)
    fingerprint = project.card().fingerprint
    (folder,) = Path(".impasto/checkpoints").iterdir()
    checkpoints.checkpoint_path(folder, 2).write_bytes(b"")
    Path("models/main/generator.safetensors").write_bytes(b"")
    for stray in ("step-000000001 copy.safetensors", "step-old.safetensors", "../.DS_Store", "../x/run.json"):
        (folder / stray).parent.mkdir(exist_ok=True)
        (folder / stray).write_text("[]")
    Path(".impasto/models/main/notes.txt").touch()

    output = project.train("--kimg", 0.008)

    assert "is damaged" in output
    assert "Resuming at 0.004 kimg" in output
    assert project.card().fingerprint == fingerprint
    project.cli("generate", "models/main", "--seeds", 0, "--out", "pictures")

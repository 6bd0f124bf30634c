import json
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch

from impasto_core.errors import ImpastoError
from impasto_dataset.schema import Schema
from impasto_training import train as stage
from impasto_training.augment import Ada
from impasto_training.engine.batches import Batches
from impasto_training.engine.loop import Loop
from impasto_training.recipes.stylegan import StyleGanAda
from impasto_training.storage.models import load_model
from makers import STEERING, TINY_NETWORK, build_dataset, tiny_settings, write_pictures

CPU = torch.device("cpu")
STEP = Loop.step
BUSY = {"ada": {"p": 0.5, "target": 0.01, "speed_kimg": 1}, "mirror": True, "kimg": 0.08}
AIDED = {"feature_critic": {"weight": 1}, "masking": {"p": 0.33, "varied": True}} | STEERING


def train(dataset, out, **settings):
    stage.train(tiny_settings(**settings), dataset.path, Path(out), Path("reports", out), False, CPU)
    return load_model(Path(out), CPU)


def watch_steps(monkeypatch, action):
    def watched(loop, step):
        action(step)
        return STEP(loop, step)

    monkeypatch.setattr(Loop, "step", watched)


@pytest.mark.parametrize("how", ["ctrl-c", "crash", "extended"])
def test_a_resumed_run_ends_with_the_same_weights(how, gallery, monkeypatch):
    whole, steps = train(gallery, "whole", **BUSY), []

    def interrupt(step):
        if how == "ctrl-c" and step == 6:
            os.kill(os.getpid(), signal.SIGINT)
        if how == "crash" and step == 7:
            raise MemoryError

    watch_steps(monkeypatch, interrupt)
    if how == "extended":
        train(gallery, "parts", **BUSY | {"kimg": 0.028})
    else:
        monkeypatch.setattr(stage, "CHECKPOINT_SECONDS", 0 if how == "crash" else 999)
        with pytest.raises((KeyboardInterrupt, MemoryError)):
            train(gallery, "parts", **BUSY)
    shutil.rmtree("reports")
    watch_steps(monkeypatch, steps.append)
    assert train(gallery, "parts", **BUSY).card.fingerprint == whole.card.fingerprint
    assert steps == list(range(7, 20))
    assert pd.read_csv("reports/parts/curves.csv")["kimg"].tolist()[-2:] == [0.064, 0.08]


def test_other_settings_start_afresh_and_lose_no_checkpoint(gallery):
    first = train(gallery, "m").card.fingerprint
    assert train(gallery, "m", seed=1).card.fingerprint != first
    assert train(gallery, "m", kimg=0.02).card.fingerprint == train(gallery, "new", kimg=0.02).card.fingerprint
    assert len(list(Path(".impasto/checkpoints").glob("m-*/step-*"))) == 3


@pytest.mark.parametrize("conditions", [[], ["utterance"], ["emotion", "style"]])
def test_any_subset_of_fields_can_be_the_condition(conditions, gallery):
    model = train(gallery, "m", conditions=conditions)
    assert sorted(model.generator.schema.names) == conditions
    assert {path.suffix for path in Path("m").iterdir()} == {".json", ".safetensors"}
    assert {"kimg", "generator_loss", "r1_penalty", "ada_p"} <= set(pd.read_csv("reports/m/curves.csv"))
    assert Path("reports/m/samples-000000040.png").exists()


def test_an_epoch_shows_every_picture_once(gallery):
    batches = Batches(gallery, gallery.schema, tiny_settings(batch=5), CPU)
    epochs = np.concatenate([batches.items(step) for step in range(10)])[:48].reshape(2, 24)
    assert (np.sort(epochs) == np.arange(24)).all()
    assert (epochs[0] != epochs[1]).any()


def test_real_and_generated_conditions_are_masked_alike(gallery):
    batch = Batches(gallery, gallery.schema, tiny_settings(batch=2000, masking={"p": 0.3}), CPU).at(0)
    for c in (batch.c[0], batch.fake_c[0]):
        shares = [1 - part.any(axis=1).mean() for part in gallery.schema.split(c.numpy()).values()]
        assert shares == pytest.approx([0.3] * 6, abs=0.04)


def test_varied_masking_keeps_its_mean_and_often_masks_everything(gallery):
    c = Batches(gallery, gallery.schema, tiny_settings(batch=4000, masking={"p": 0.5, "varied": True}), CPU).at(0).c[0]
    masked = np.stack([~part.any(axis=1) for part in gallery.schema.split(c.numpy()).values()]).sum(axis=0)
    assert np.bincount(masked) / 4000 == pytest.approx([1 / 7] * 7, abs=0.02)


@pytest.mark.parametrize("conditions", [None, []])
def test_a_run_with_the_feature_critic_resumes_and_stores_no_resnet(conditions, two_classes):
    train(two_classes, "parts", kimg=0.012, conditions=conditions, **AIDED)
    parts, whole = (train(two_classes, out, conditions=conditions, **AIDED) for out in ("parts", "whole"))
    assert parts.card.fingerprint == whole.card.fingerprint
    assert whole.discriminator().critic.heads[2].mean.any()
    assert Path("whole/discriminator.safetensors").stat().st_size < 1e6
    assert train(two_classes, "plain", kimg=0.008, start_from="whole").discriminator().critic is None


def test_regularisers_are_lazy_and_the_average_trails_the_generator(gallery):
    settings = tiny_settings(ema_kimg=0.004, learning_rate=0.001)
    state = StyleGanAda(settings, gallery.schema, 32, CPU, torch.float32)
    loop = Loop(recipe := state.recipe(), Batches(gallery, gallery.schema, settings, CPU))
    logged = [loop.step(step) for step in range(20)]
    assert [i for i, numbers in enumerate(logged) if "r1_penalty" in numbers] == [0, 16]
    assert [i for i, numbers in enumerate(logged) if "path_length_penalty" in numbers] == [0, 4, 8, 12, 16]
    rates = [optimizer.defaults["lr"] for optimizer in recipe.optimizers.values()]
    assert rates == pytest.approx([0.001 * 4 / 5, 0.001 * 16 / 17])
    before = state.average.constant.clone()
    loop.step(20)
    torch.testing.assert_close(state.average.constant, (before + state.generator.constant) / 2, atol=1e-6, rtol=0)


def test_losses_on_the_tuned_path_follow_those_on_the_plain_one(two_classes, kernel_mode, device):
    def losses(mode):
        kernel_mode(mode)
        settings = tiny_settings(ada={"p": 0.5, "speed_kimg": 1}, learning_rate=0.0003, mirror=True, micro_batch=2)
        recipe = StyleGanAda(settings, two_classes.schema, 32, device, torch.float32).recipe()
        loop = Loop(recipe, Batches(two_classes, two_classes.schema, settings, device))
        numbers = [loop.step(step) for step in range(6)]
        return [float(value) for each in numbers for value in each.values()]

    assert losses("require") == pytest.approx(losses("off"), rel=0.01, abs=1e-4)


@pytest.mark.parametrize("resolution", [64, 256, 1024])
def test_a_step_runs_at_any_resolution(resolution, gallery, monkeypatch):
    settings = tiny_settings(batch=1, ada={"p": 1}, network=TINY_NETWORK | {"channel_base": 1024})
    monkeypatch.setattr(gallery, "images", lambda items: np.zeros((1, resolution, resolution, 3), np.uint8))
    recipe = StyleGanAda(settings, Schema(), resolution, CPU, torch.float32).recipe()
    numbers = Loop(recipe, Batches(gallery, Schema(), settings, CPU)).step(0)
    assert len(numbers) == 7
    assert all(value.isfinite() for value in numbers.values())


def test_a_damaged_or_newer_model_is_refused(model_folder):
    folder = shutil.copytree(model_folder, Path("copy"))
    card = json.loads((folder / "model.json").read_text())
    card["settings"]["network"]["w_dim"] = 99
    for change, message in (({}, "damaged"), ({"version": 2}, "Upgrade")):
        (folder / "model.json").write_text(json.dumps(card | change))
        with pytest.raises(ImpastoError, match=message):
            load_model(folder, CPU)


def test_a_run_killed_outright_resumes_bit_for_bit(gallery, cli):
    Path("params.yaml").write_text(json.dumps({"train": tiny_settings(**BUSY | {"kimg": 0.2}).model_dump()}))
    command = ["train", "--dataset", str(gallery.path), "--device", "cpu", "--out"]
    with subprocess.Popen([sys.executable, "-m", "impasto", *command, "killed"]) as process:
        while process.poll() is None and not list(Path(".impasto").glob("checkpoints/*/step-*")):
            time.sleep(0.01)
        process.kill()
    assert "Resuming" in cli(*command, "killed")
    cli(*command, "whole")
    assert Path("killed/generator.safetensors").read_bytes() == Path("whole/generator.safetensors").read_bytes()


def test_a_loss_that_is_not_finite_stops_the_run_and_keeps_the_last_good_checkpoint(gallery, monkeypatch):
    def poisoned(loop, step):
        if step == 20:
            loop.recipe.state.generator.constant.data.fill_(torch.nan)
        return STEP(loop, step)

    monkeypatch.setattr(Loop, "step", poisoned)
    with pytest.raises(ImpastoError, match=r"no longer finite.*kept at 0\.064 kimg"):
        train(gallery, "m", kimg=0.2)
    assert not Path("m").exists()
    assert train(gallery, "m", kimg=0.064).card.fingerprint == train(gallery, "new", kimg=0.064).card.fingerprint


def test_a_runaway_augmentation_probability_stops_the_run_unless_allowed(gallery, monkeypatch):
    observe = Ada.observe
    monkeypatch.setattr(Ada, "observe", lambda self, sign, *rest: observe(self, torch.tensor(1.0), *rest))
    with pytest.raises(ImpastoError, match=r"run away to 1\.00.*kept at 0\.064"):
        train(gallery, "m", kimg=0.1, ada={"speed_kimg": 0.07})
    watch_steps(monkeypatch, (steps := []).append)
    train(gallery, "m", kimg=0.1, ada={"speed_kimg": 0.07, "stop_at": None})
    assert steps[0] == 16


def test_labels_that_all_became_unknown_do_not_train_unconditionally_unasked():
    write_pictures("images", ["cats/a.png", "dogs/b.png"])
    dataset = build_dataset(min_support=100)
    with pytest.raises(ImpastoError, match=r"Every class .* is UNKNOWN"):
        train(dataset, "m")
    assert train(dataset, "m", conditions=[]).generator.schema.width == 0


@pytest.mark.parametrize("aids", [{}, AIDED], ids=["published", "aided"])
def test_adversarial_training_learns_a_condition(aids, gallery):
    settings = aids | {"conditions": ["style"], "masking": {"p": 0}, "path_length_weight": 0, "r1_gamma": 1}
    generator = train(gallery, "m", kimg=2.4, batch=8, learning_rate=0.005, **settings).generator
    z = generator.prior.for_seeds(range(32))
    blue, red = (generator.synthesize(generator.map(z, c.expand(32, -1))).mean((0, 2, 3)) for c in torch.eye(3)[1:])
    assert (red[0] - red[2]) - (blue[0] - blue[2]) > 0.5

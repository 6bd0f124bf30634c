"""Choosing a smaller micro-batch when memory is short, with stand-in errors."""

import pytest
import torch

from impasto_core.errors import ImpastoError
from impasto_training import trainer
from impasto_training.engine.distributed import ProcessGroup
from impasto_training.engine.memory import fit_in_memory
from impasto_training.recipes.stylegan import StyleGanAda
from impasto_training.settings import TrainSettings
from runs import before_each_step, forget_runs, train_tiny


def limit_memory(monkeypatch, pictures, error):
    """Make the discriminator's phase, which follows the generator's update, fail on more than so many pictures."""
    real_loss = StyleGanAda.discriminator_loss

    def loss(recipe, batch):
        if len(batch.c) > pictures:
            raise error
        return real_loss(recipe, batch)

    monkeypatch.setattr(StyleGanAda, "discriminator_loss", loss)


@pytest.mark.parametrize("error", [torch.OutOfMemoryError(), RuntimeError("MPS backend out of memory")])
def test_a_run_that_does_not_fit_ends_as_one_that_asked_for_the_micro_batch(error, two_classes, monkeypatch, caplog):
    asked = train_tiny(two_classes, "asked", batch=12, kimg=0.024, micro_batch=3)
    forget_runs()
    limit_memory(monkeypatch, pictures=5, error=error)
    found = train_tiny(two_classes, "found", batch=12, kimg=0.024)
    assert found.card.fingerprint == asked.card.fingerprint
    assert found.card.settings.micro_batch == 3
    assert "Going on with 3" in caplog.text


def test_memory_that_runs_out_later_costs_only_the_steps_since_the_last_checkpoint(two_classes, monkeypatch):
    steps = []

    def fail_at_the_third_step(loop, step):
        if step == 2 and loop.micro_batch == 4:
            raise torch.OutOfMemoryError
        steps.append((step, loop.micro_batch))

    monkeypatch.setattr(trainer, "CHECKPOINT_SECONDS", 0)
    before_each_step(monkeypatch, fail_at_the_third_step)
    train_tiny(two_classes, "m", kimg=0.016)
    assert steps == [(0, 4), (1, 4), (2, 2), (3, 2)]


def test_too_little_memory_for_one_picture_is_a_clear_error(two_classes, monkeypatch):
    limit_memory(monkeypatch, pictures=0, error=torch.OutOfMemoryError())
    with pytest.raises(ImpastoError, match="even one picture"):
        train_tiny(two_classes, "m")


def test_other_errors_are_not_retried(two_classes, monkeypatch):
    limit_memory(monkeypatch, pictures=2, error=RuntimeError("shapes differ"))
    with pytest.raises(RuntimeError, match="shapes differ"):
        train_tiny(two_classes, "m")


def test_one_of_several_processes_cannot_retry_alone_and_names_the_setting():
    def attempt(settings):
        raise torch.OutOfMemoryError

    with pytest.raises(ImpastoError, match="`micro_batch: 8`"):
        fit_in_memory(attempt, TrainSettings(batch=32), ProcessGroup(rank=0, size=2))

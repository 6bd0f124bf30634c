"""Tiny training runs, for the tests of the loop, the recipes and the train stage."""

import shutil
from pathlib import Path

import torch

from impasto_training.engine.batches import Batches
from impasto_training.engine.loop import Loop
from impasto_training.recipes import make_recipe
from impasto_training.storage.models import load_model
from impasto_training.train import train
from makers import STEERING, TINY_LOGO, tiny_settings

CPU = torch.device("cpu")
# Every addition to the published StyleGAN2-ADA.
AIDED = {"feature_critic": {"weight": 1}, "masking": {"p": 0.33, "varied": True}} | STEERING
# Most tests take the published recipe, which is the cheapest. The default one is cheap without its critic.
DEFAULTS = {"recipe": "stylegan2-ada", "logo": TINY_LOGO}
IMPASTO = {"recipe": "impasto", "feature_critic": {"weight": 0}}
REAL_STEP = Loop.step


def train_tiny(dataset, out, observers=(), **settings):
    """Train a tiny model into the folder `out`, with its reports in reports/OUT, and load it."""
    settings = tiny_settings(**DEFAULTS | settings)
    train(settings, dataset.path, Path(out), Path("reports", out), match_code=False, device=CPU, observers=observers)
    return load_model(Path(out), CPU)


def make_loop(dataset, device=CPU, **settings):
    """Return the loop of a tiny recipe, in float32 unless the settings say otherwise."""
    settings = tiny_settings(**DEFAULTS | {"precision": "float32"} | settings)
    recipe = make_recipe(settings, dataset, device)
    return Loop(recipe, Batches(dataset, recipe.schema, recipe.settings, device))


def logged_values(loop, steps):
    """Run some steps, and list every number that they log."""
    return [float(value) for step in range(steps) for value in loop.step(step).values()]


def before_each_step(monkeypatch, action):
    """Call `action(loop, step)` before every step of every loop, in place of any earlier action."""

    def step_after_action(loop, step):
        action(loop, step)
        return REAL_STEP(loop, step)

    monkeypatch.setattr(Loop, "step", step_after_action)


def record_steps(monkeypatch):
    """Return a list that collects the number of every step that is run from now on."""
    steps = []
    before_each_step(monkeypatch, lambda loop, step: steps.append(step))
    return steps


def colour_contrast(generator):
    """Measure how much redder a model of the gallery's styles paints Red than Blue. The real pictures score 3."""
    z = generator.prior.for_seeds(range(32))
    _, blue_c, red_c = torch.eye(3)

    def redness(c):
        red, _, blue = generator.synthesize(generator.map(z, c[None])).mean((0, 2, 3))
        return float(red - blue)

    return redness(red_c) - redness(blue_c)


def forget_runs():
    """Delete all checkpoints, so that the next run starts from nothing."""
    shutil.rmtree(".impasto/checkpoints")

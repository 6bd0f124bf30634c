"""The logo paper's recipes."""

import pytest

from impasto_core.errors import ImpastoError
from makers import TINY_LOGO
from runs import colour_contrast, forget_runs, train_tiny

CONDITIONAL = ["dcgan-lc", "iwgan-lc", "iwgan-ac"]


@pytest.mark.parametrize("recipe", CONDITIONAL)
def test_a_resumed_run_ends_with_the_same_weights_and_can_be_fine_tuned(recipe, two_classes):
    settings = {"recipe": recipe, "logo": TINY_LOGO | {"decay_kimg": 0.1, "blur_fade_kimg": 0.1}}
    train_tiny(two_classes, "parts", kimg=0.016, **settings)
    parts = train_tiny(two_classes, "parts", kimg=0.04, **settings)
    forget_runs()
    whole = train_tiny(two_classes, "whole", kimg=0.04, **settings)
    assert parts.card.fingerprint == whole.card.fingerprint
    assert whole.card.images_seen == 40
    tuned = train_tiny(two_classes, "tuned", kimg=0, start_from="whole", **settings)
    assert tuned.card.architecture == whole.card.architecture == recipe[:5]


@pytest.mark.parametrize("recipe", CONDITIONAL)
def test_each_recipe_learns_a_condition(recipe, gallery):
    settings = {"conditions": ["style"], "kimg": 1.6, "batch": 8, "learning_rate": 0.003, "precision": "float32"}
    assert colour_contrast(train_tiny(gallery, "m", recipe=recipe, **settings).generator) > 0.5


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"recipe": "iwgan-ac"}, "cannot classify the text"),
        ({"recipe": "iwgan-lc", "conditions": []}, "needs labels"),
        ({"recipe": "dcgan", "conditions": ["style"]}, "takes no conditions"),
        ({"recipe": "iwgan", "kimg": 40_000}, "learning rate is zero"),
        ({"recipe": "dcgan", "precision": "float16"}, "overflows"),
    ],
)
def test_a_recipe_that_does_not_fit_is_refused(settings, message, gallery):
    with pytest.raises(ImpastoError, match=message):
        train_tiny(gallery, "m", **settings)

"""The spline through a video's keys."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from impasto.video import Key
from impasto.video.timeline import Timeline

EASINGS = ["linear", "ease-in", "ease-out", "ease-in-out"]
LEGS = st.lists(st.tuples(st.floats(0.1, 10), st.sampled_from(EASINGS)), min_size=2, max_size=6)


def keys_for(model, legs):
    """Return a key of its own seed for each pair of seconds and easing."""
    latents = model.latents(range(len(legs)), psi=1)
    return [Key(latent, seconds, easing) for latent, (seconds, easing) in zip(latents, legs, strict=True)]


def times_of(keys):
    """Return the time of each key, and last the time at which a loop closes."""
    return np.cumsum([0] + [key.seconds for key in keys])


@given(legs=LEGS, loop=st.booleans())
def test_the_path_meets_each_key_on_time_and_never_strays_far(legs, loop, model):
    keys = keys_for(model, legs)
    timeline = Timeline(keys, loop)

    at_keys = timeline.weights(times_of(keys)[:-1])
    everywhere = timeline.weights(np.linspace(0, timeline.seconds, 200))

    np.testing.assert_allclose(at_keys, np.eye(len(keys)), atol=1e-9)
    np.testing.assert_allclose(everywhere.sum(axis=1), 1)
    # A cubic Hermite leg weighs a velocity by at most 4/27, and a weight feels two of them at most.
    assert everywhere.min() >= -8 / 27 - 1e-9


@given(legs=LEGS)
def test_a_loop_has_no_jolt_at_any_key_or_at_its_seam(legs, model):
    keys = keys_for(model, legs)
    timeline = Timeline(keys, loop=True)
    times = times_of(keys)
    moment = 1e-6

    arriving = (timeline.weights(times) - timeline.weights(times - moment)) / moment
    leaving = (timeline.weights(times + moment) - timeline.weights(times)) / moment

    np.testing.assert_allclose(arriving, leaving, atol=0.01)


@pytest.mark.parametrize(
    ("easing", "formula"),
    [
        ("linear", lambda t: t),
        ("ease-in", lambda t: t**2 * (2 - t)),
        ("ease-out", lambda t: 1 - (1 - t) ** 2 * (1 + t)),
        ("ease-in-out", lambda t: 3 * t**2 - 2 * t**3),
    ],
)
def test_easing_between_two_keys_follows_its_cubic(easing, formula, model):
    timeline = Timeline(keys_for(model, [(1, easing), (1, "linear")]), loop=False)
    times = np.linspace(0, 1, 11)

    np.testing.assert_allclose(timeline.weights(times)[:, 1], formula(times), atol=1e-9)


def test_a_repeated_picture_holds_still(model):
    timeline = Timeline([Key(latent, seconds=1) for latent in model.latents([0, 1, 1, 2])], loop=False)

    weights = timeline.weights(np.linspace(1, 2, 11))

    np.testing.assert_allclose(weights[:, [0, 3]], 0, atol=1e-9)


def test_a_loop_that_the_user_closed_does_not_pause(model):
    keys = [Key(latent, seconds=1) for latent in model.latents([0, 1, 2, 0])]

    assert Timeline(keys, loop=True).seconds == 3

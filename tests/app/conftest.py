"""Fixtures for the tests of the public API and the commands."""

import pytest

import impasto


@pytest.fixture(scope="session")
def model(model_folder):
    """The shared tiny model, loaded on the CPU."""
    return impasto.load(model_folder, "cpu")

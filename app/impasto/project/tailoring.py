"""Fitting a preset's settings to the user's own collection, for `impasto init`."""

from pathlib import Path

from ruamel.yaml import CommentedMap

from impasto.project.params import Preset


def tailor(values: CommentedMap, preset: Preset, inputs: dict[str, Path], clusters: int | None) -> None:
    """Change the preset's params.yaml, which `values` holds with its comments, to suit what `init` was given.

    `inputs` maps the names of `init`'s flags to paths that exist, as seen from the working directory.
    """
    if clusters:
        values.setdefault("cluster", {})["clusters"] = clusters

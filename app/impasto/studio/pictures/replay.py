"""Follows a picture's steps to its latent."""

import json
from functools import lru_cache, partial

from pydantic import TypeAdapter

from impasto import edit
from impasto.directions import Direction
from impasto.latents import Latent
from impasto.model import Model
from impasto.sliders import LayerGroup, principal_directions
from impasto.studio.pictures import steps
from impasto.studio.pictures.encoder import EncoderGate
from impasto.studio.pictures.store import find_direction, read_latent

# Enough for the longest history, with room for the previews that a slider leaves behind.
CACHED_STEPS = 4 * steps.MAX_STEPS
CACHED_DIRECTIONS = 64

_STEP: TypeAdapter[steps.Step] = TypeAdapter(steps.Step)


class Replayer:
    """Turns steps into latents for one model. It remembers each step's result, so a request computes only its last."""

    def __init__(self, model: Model, encoder: EncoderGate) -> None:
        self._model = model
        self._encoder = encoder
        # A latent is hashed by its identity, and a step by its JSON.
        self._take_step = lru_cache(CACHED_STEPS)(self._take_step_anew)
        self._variations = lru_cache(2)(edit.vicinity)
        self._find_direction = lru_cache(CACHED_DIRECTIONS)(partial(find_direction, model))
        self._principal_directions = lru_cache(CACHED_DIRECTIONS)(self._find_principal_directions)

    def latent(self, picture: steps.Picture) -> Latent:
        """Return the latent at the end of a picture's steps."""
        start, *edits = picture
        latent = self._take_step(None, start.model_dump_json())
        for step in edits:
            latent = self._take_step(latent, step.model_dump_json())
        return latent

    def principal_direction(self, step: steps.Principal) -> Direction:
        """Return the direction that a step names."""
        self._encoder.check(step.conditions)
        return self._principal_directions(json.dumps(step.conditions), step.layers)[step.index]

    def _find_principal_directions(self, conditions_json: str, layers: LayerGroup) -> list[Direction]:
        return principal_directions(self._model, json.loads(conditions_json), layers, steps.PRINCIPAL_DIRECTIONS)

    def _take_step_anew(self, latent: Latent | None, step_json: str) -> Latent:
        step = _STEP.validate_json(step_json)
        return self._start(step) if latent is None else self._edit(latent, step)

    def _start(self, step: steps.Step) -> Latent:
        if isinstance(step, steps.FromStore):
            return read_latent(self._model, step).cell.latent(self._model)
        assert isinstance(step, steps.FromSeed)
        self._encoder.check(step.conditions)
        return next(self._model.stream([step.seed], step.conditions, step.truncation))

    def _edit(self, latent: Latent, step: steps.Step) -> Latent:
        match step:
            case steps.Vicinity():
                return self._variations(latent, steps.VARIATIONS, step.amount, step.seed, step.across)[step.index]
            case steps.Transfer():
                self._encoder.check(step.conditions)
                return edit.transfer(latent, step.conditions, step.amount)
            case steps.Between():
                self._encoder.check(step.source)
                self._encoder.check(step.target)
                return edit.shift(latent, Direction.between(self._model, step.source, step.target), step.amount)
            case steps.Saved():
                return edit.shift(latent, self._find_direction(step.direction).direction, step.amount)
            case steps.Principal():
                return edit.shift(latent, self.principal_direction(step), step.amount)
        raise AssertionError(f"{step.kind} is a start, and no edit.")

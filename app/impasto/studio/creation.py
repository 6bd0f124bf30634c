"""Creating and refining pictures for the page."""

from functools import lru_cache
from typing import Any

from impasto import edit
from impasto.directions import Direction, saved_directions
from impasto.latents import Latent
from impasto.model import Model
from impasto.studio import messages
from impasto.studio.presentation import Json, shown


class Creation:
    def __init__(self, model: Model) -> None:
        self.model = model

    def about(self, _: messages.Nothing) -> Json:
        """All that the page builds its controls from."""
        card = self.model.card
        fields = [
            {"name": field.name, "kind": "tags" if getattr(field, "tags", False) else field.kind}
            | {"values": card.tags.get(field.name, []) if field.kind == "text" else field.values}
            for field in self.model.schema.fields
        ]
        return {
            "name": self.model.path.resolve().name,
            "summary": self.model.describe().splitlines()[0],
            "resolution": card.resolution,
            "fields": fields,
            "directions": saved_directions(self.model),
        }

    def create(self, asked: messages.Create) -> list[Json]:
        return shown(
            self.model, [(latent, []) for latent in self.model.latents(asked.seeds, asked.conditions, asked.psi)]
        )

    def edit(self, asked: messages.Edits) -> list[Json]:
        latent = asked.picture.cell.latent(self.model)
        vicinity = lru_cache(lambda amount, seed, across: edit.vicinity(latent, 8, amount, seed, across))
        made = [self._edited(latent, each, vicinity) for each in asked.edits]
        return shown(self.model, [(result, [*asked.picture.steps, f"latent = edit.{code}"]) for result, code in made])

    def _edited(self, latent: Latent, e: messages.Edit, vicinity: Any) -> tuple[Latent, str]:
        if e.kind == "vicinity":
            code = f"vicinity(latent, amount={e.amount}, seed={e.seed}, across={e.across!r})[{e.index}]"
            return vicinity(e.amount, e.seed, e.across)[e.index], code
        if e.kind == "transfer":
            return edit.transfer(latent, e.conditions, e.amount), f"transfer(latent, {e.conditions!r}, {e.amount})"
        if e.kind == "saved":
            direction, code = Direction.load(self.model, e.name), f"load(model, {e.name!r})"
        else:
            direction, code = (
                Direction.between(self.model, e.source, e.target),
                f"between(model, {e.source!r}, {e.target!r})",
            )
        return edit.shift(latent, direction, e.amount), f"shift(latent, Direction.{code}, {e.amount})"

    def direction(self, asked: messages.NewDirection) -> list[str]:
        source, target = ([each.cell.latent(self.model) for each in side] for side in (asked.source, asked.target))
        Direction.from_examples(source, target, asked.space).save(self.model, asked.name.strip())
        return saved_directions(self.model)

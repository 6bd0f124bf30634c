"""The review, the nearest training pictures and the dataset, for the page."""

import threading
from dataclasses import asdict, replace
from itertools import islice

import numpy as np
from PIL import Image

from impasto.collection import Collection
from impasto.model import Model
from impasto.studio import messages
from impasto.studio.presentation import Json, data_url
from impasto_core.errors import ImpastoError
from impasto_evaluation.review import e_qual, read_review, save_answer, start_review

REVIEW_PICTURES, PAGE, LISTED_VALUES, THUMBNAIL = 100, 48, 500, 256


class Judging:
    def __init__(self, model: Model, collection: Collection | None) -> None:
        self.model, self._collection, self._answering = model, collection, threading.Lock()

    @property
    def collection(self) -> Collection:
        if self._collection is None:
            raise ImpastoError("This needs the model's dataset. Start the studio again with --dataset FOLDER.")
        return self._collection

    def review(self, _: messages.Nothing) -> Json:
        questions = read_review(self.model.card.fingerprint) or []
        score = e_qual(questions) if questions else None
        return {"questions": list(map(asdict, questions)), "score": score and asdict(score)}

    def begin(self, nothing: messages.Nothing) -> Json:
        start_review(self.model.stored, self.collection.dataset, REVIEW_PICTURES)
        return self.review(nothing)

    def answer(self, asked: messages.Answer) -> Json:
        with self._answering:
            questions = read_review(self.model.card.fingerprint) or []
            if asked.number >= len(questions):
                raise ImpastoError("The review has changed. Load the page again.")
            save_answer(self.model.card.fingerprint, replace(questions[asked.number], matches=asked.matches))
        return self.review(messages.Nothing())

    def nearest(self, picture: messages.Picture) -> list[Json]:
        found = self.collection.nearest(picture.cell.latent(self.model))
        return [self._item(item) | {"lpips": distance} for item, distance in found]

    def dataset(self, asked: messages.Page) -> Json:
        """A page of the items that have a value, or of all."""
        values, items = self.collection.values, np.arange(len(self.collection.dataset))
        if asked.field is not None and asked.value is not None:
            items = values.get(asked.field, {}).get(asked.value, items[:0])
        counts = {
            field: [(name, len(own)) for name, own in islice(each.items(), LISTED_VALUES)]
            for field, each in values.items()
        }
        return {
            "fields": counts,
            "count": len(items),
            "items": [self._item(int(i)) for i in items[asked.start :][:PAGE]],
        }

    def _item(self, number: int) -> Json:
        item = self.collection.dataset[number]
        (picture := Image.fromarray(item.image)).thumbnail((THUMBNAIL, THUMBNAIL))
        return {"label": item.id, "image": data_url(picture)}

"""Loads the text encoder in the background, so that the page can say what it waits for and go on working."""

import threading
from concurrent.futures import Future

from impasto.model import Model
from impasto_dataset.embedding import embed_one
from impasto_dataset.fields import Floats
from impasto_dataset.schema import Conditions


class StillLoading(Exception):
    """The request can be answered once something has loaded. The message says what."""


class EncoderGate:
    """Holds back conditions with a text that the model does not keep, until its text encoder has loaded."""

    def __init__(self, model: Model) -> None:
        self._model = model
        self._kept_texts = {tag for tags in model.card.tags.values() for tag in tags}
        self._loading: Future[None] | None = None

    def check(self, conditions: Conditions) -> None:
        """Raise StillLoading if encoding these conditions would have to wait for the encoder."""
        self._model.schema.parts(conditions, self._embed)

    def _embed(self, texts: list[str]) -> Floats:
        if not self._kept_texts.issuperset(texts):
            self._require_encoder()
        return self._model.stored.embed(texts)

    def _require_encoder(self) -> None:
        loading = self._loading
        if loading is None:
            loading = self._loading = Future()
            # A daemon thread, unlike an executor's, lets Ctrl-C end the studio in the middle of a download.
            threading.Thread(target=self._load, args=(loading,), daemon=True).start()
        if not loading.done():
            raise StillLoading("Loading the text encoder. The first time, this downloads it.")
        if loading.exception():
            # The next text tries again, because the network may be back by then.
            self._loading = None
        loading.result()

    def _load(self, loading: Future[None]) -> None:
        assert self._model.schema.text_encoder
        try:
            embed_one(self._model.schema.text_encoder, "a picture")
        except Exception as error:  # noqa: BLE001 - the request that waits for it raises it.
            loading.set_exception(error)
        else:
            loading.set_result(None)

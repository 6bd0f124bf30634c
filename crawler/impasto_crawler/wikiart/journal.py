"""A crawl's resume state: one appended line for each outcome, and the images fetched so far."""

from contextlib import suppress
from pathlib import Path

from impasto_core.settings import Settings
from impasto_crawler.wikiart.addresses import Work
from impasto_crawler.wikiart.pages import Page


class Outcome(Settings):
    """What is known of a painting. A `missing` one says why; it is tried again unless that is `final`."""

    painting: str
    rivals: tuple[str, ...] = ()
    page: Page | None = None
    path: str | None = None
    image: str | None = None
    missing: str | None = None
    final: bool = False


class Journal:
    def __init__(self, folder: Path) -> None:
        self.images = folder / "images"
        self.images.mkdir(exist_ok=True)
        self._file = folder / "journal-v1.jsonl"
        self._outcomes: dict[str, Outcome] = {}
        self._file.touch()
        with self._file.open("rb") as lines:
            for line in lines:
                # A kill can cut a line short; that painting is fetched again.
                with suppress(ValueError):
                    outcome = Outcome.model_validate_json(line)
                    self._outcomes[outcome.painting] = outcome

    def get(self, work: Work, images: bool) -> Outcome:
        """The outcome so far, for a crawl with or without images."""
        blank = Outcome(painting=work.name, rivals=work.rivals, missing="not tried")
        outcome = self._outcomes.get(work.name, blank)
        if outcome.rivals != work.rivals:
            return blank
        if outcome.image and not (self.images / outcome.image).exists():
            outcome = outcome.model_copy(update={"image": None})
        if outcome.page and not images:
            return outcome.model_copy(update={"missing": None})
        if not outcome.missing and not outcome.image:
            return outcome.model_copy(update={"missing": "image not tried"})
        return outcome

    def add(self, outcome: Outcome) -> None:
        self._outcomes[outcome.painting] = outcome
        with self._file.open("a", encoding="utf-8") as file:
            file.write("\n" + outcome.model_dump_json(exclude_defaults=True))

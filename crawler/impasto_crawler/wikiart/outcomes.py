"""What became of each painting, as the journal records it."""

from impasto_core.settings import Settings
from impasto_crawler.journal import Journal
from impasto_crawler.wikiart.addresses import Work
from impasto_crawler.wikiart.pages import Page

NOT_TRIED = "not tried"
IMAGE_NOT_TRIED = "image not tried"


class Outcome(Settings):
    """What is known of a painting: its `page`, that page's `path`, and its `image` file.

    If something is lacking, `missing` says why, and the next run tries again unless that is `final`. `rivals` are the
    work's namesakes at the time; which page is whose must be decided anew when they change.
    """

    painting: str
    rivals: tuple[str, ...] = ()
    page: Page | None = None
    path: str | None = None
    image: str | None = None
    missing: str | None = None
    final: bool = False


def current_outcome(journal: Journal[Outcome], work: Work, needs_image: bool) -> Outcome:
    """Return what is known of `work` so far, as a crawl with or without images sees it."""
    outcome = journal.get(work.name)
    if outcome is None or outcome.rivals != work.namesakes:
        return Outcome(painting=work.name, rivals=work.namesakes, missing=NOT_TRIED)
    if outcome.image and not journal.has_image(outcome.image):
        outcome = outcome.model_copy(update={"image": None})
    if outcome.page and not needs_image:
        return outcome.model_copy(update={"missing": None})
    if not outcome.missing and not outcome.image:
        return outcome.model_copy(update={"missing": IMAGE_NOT_TRIED})
    return outcome


def migrate_version_1(journal: Journal[Outcome]) -> None:
    """Move into the journal the outcomes that version 1 kept as one line of JSON each."""
    path = journal.folder / "journal-v1.jsonl"
    if not path.exists():
        return
    with path.open("rb") as lines:
        for line in lines:
            try:
                outcome = Outcome.model_validate_json(line)
            except ValueError:
                continue  # A kill cut this line short, so that painting is fetched again.
            if "offsite" in (outcome.missing or ""):
                # Version 1 took a captive portal's redirect for a painting that is gone.
                outcome = outcome.model_copy(update={"final": False})
            journal.add(outcome.painting, outcome)
    path.unlink()

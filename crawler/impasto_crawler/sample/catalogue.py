"""The synthetic gallery's labels. No person painted or annotated any of it."""

import csv
import random
from dataclasses import dataclass
from pathlib import Path

# How many of every 2,000 pictures have each value: some lie on either side of the default threshold of 100.
STYLES = {"Flat": 480, "Mist": 440, "Mosaic": 440, "Ink": 441, "Woven": 100, "Dotted": 99}
GENRES = {
    "landscape": 420,
    "marina": 390,
    "cityscape": 380,
    "still life": 380,
    "portrait": 370,
    "abstract": 60,
}
PAINTERS = {"Amber": 470, "Cobalt": 460, "Jade": 450, "Rose": 440, "Violet": 120, "Slate": 60}
TAGS = {"sun": 420, "moon": 360, "tree": 400, "clouds": 320, "frame": 300, "": 200}
EMOTIONS = {
    "contentment": 380,
    "sadness": 320,
    "fear": 300,
    "awe": 280,
    "excitement": 240,
    "anger": 180,
    "amusement": 140,
    "disgust": 100,
    "something else": 60,
}
MOODS = {
    "contentment": "warm and calm",
    "sadness": "grey and washed out",
    "fear": "dark and closing in",
    "awe": "flooded with light",
    "excitement": "vivid and bold",
    "anger": "burning red",
    "amusement": "sprinkled with confetti",
    "disgust": "a sickly green",
    "something else": "plain",
}
VOTES = 5


@dataclass(frozen=True)
class Painting:
    """`palette` is the imaginary painter's; `seed` decides all that the labels leave open."""

    number: int
    style: str
    genre: str
    palette: str
    tags: tuple[str, ...]
    votes: tuple[str, ...]
    seed: int

    @property
    def painter(self) -> str:
        return f"Synthetic {self.palette}"

    @property
    def artist_slug(self) -> str:
        return f"synthetic-{self.palette.lower()}"

    @property
    def slug(self) -> str:
        return f"{self.genre.replace(' ', '-')}-no-{self.number}"

    @property
    def file(self) -> str:
        """As in ArtEmis, some names end in a number that the page's address lacks."""
        return self.slug + ("(1)" if self.number % 30 == 0 else "")


def catalogue(count: int, seed: int) -> list[Painting]:
    """Fields are shuffled independently, so that each one's effect can be told apart."""
    rng = random.Random(seed)

    def column(quota: dict[str, int]) -> list[str]:
        values = [value for value, share in quota.items() for _ in range(share)]
        return rng.sample([values[i * len(values) // count] for i in range(count)], count)

    paintings = []
    columns = zip(*map(column, (STYLES, GENRES, PAINTERS, TAGS, EMOTIONS)), strict=True)
    for number, (style, genre, palette, tag, emotion) in enumerate(columns, 1):
        tags = {tag, rng.choice(list(TAGS)) if tag and rng.random() < 0.2 else ""} - {""}
        votes = [emotion if rng.random() < 0.85 else rng.choice(list(EMOTIONS)) for _ in range(VOTES)]
        paintings.append(
            Painting(number, style, genre, palette, tuple(sorted(tags)), tuple(votes), rng.getrandbits(32))
        )
    return paintings


def write_annotations(paintings: list[Painting], path: Path) -> None:
    """The votes in ArtEmis's columns, with an utterance from a template."""
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(["art_style", "painting", "emotion", "utterance", "repetition"])
        for p in paintings:
            for vote in p.votes:
                utterance = f"This synthetic {p.genre} looks {MOODS[vote]}."
                writer.writerow([p.style, f"{p.artist_slug}_{p.file}", vote, utterance, VOTES])

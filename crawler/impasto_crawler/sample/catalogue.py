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
SECOND_TAG_SHARE = 0.2
# The share of votes that go to the picture's own emotion. The others fall at random.
FAITHFUL_VOTE_SHARE = 0.85


@dataclass(frozen=True)
class Painting:
    """The labels of one picture. `palette` names the imaginary painter, and `seed` decides all that they leave open."""

    number: int
    style: str
    genre: str
    palette: str
    tags: tuple[str, ...]
    votes: tuple[str, ...]
    seed: int

    @property
    def painter(self) -> str:
        """The imaginary painter's name."""
        return f"Synthetic {self.palette}"

    @property
    def artist_slug(self) -> str:
        """The painter's name in addresses."""
        return f"synthetic-{self.palette.lower()}"

    @property
    def slug(self) -> str:
        """The last part of the page's address."""
        return f"{self.genre.replace(' ', '-')}-no-{self.number}"

    @property
    def file(self) -> str:
        """The image file's name. As in ArtEmis, some end in a number that the page's address lacks."""
        return self.slug + ("(1)" if self.number % 30 == 0 else "")


def catalogue(count: int, seed: int) -> list[Painting]:
    """Return the labels of `count` pictures. Each field is shuffled on its own, so their effects can be told apart."""
    rng = random.Random(seed)
    columns = [_shuffled_column(quota, count, rng) for quota in (STYLES, GENRES, PAINTERS, TAGS, EMOTIONS)]
    paintings = []
    for number, (style, genre, palette, tag, emotion) in enumerate(zip(*columns, strict=True), 1):
        tags = {tag}
        if tag and rng.random() < SECOND_TAG_SHARE:
            tags.add(rng.choice(list(TAGS)))
        votes = [emotion if rng.random() < FAITHFUL_VOTE_SHARE else rng.choice(list(EMOTIONS)) for _ in range(VOTES)]
        painting = Painting(
            number=number,
            style=style,
            genre=genre,
            palette=palette,
            tags=tuple(sorted(tags - {""})),
            votes=tuple(votes),
            seed=rng.getrandbits(32),
        )
        paintings.append(painting)
    return paintings


def _shuffled_column(quota: dict[str, int], count: int, rng: random.Random) -> list[str]:
    """Return `count` values in random order, in the proportions of `quota`."""
    full_column = [value for value, share in quota.items() for _ in range(share)]
    column = [full_column[index * len(full_column) // count] for index in range(count)]
    return rng.sample(column, count)


def write_annotations(paintings: list[Painting], path: Path) -> None:
    """Write the votes as a CSV in ArtEmis's columns, each with an utterance from a template."""
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(["art_style", "painting", "emotion", "utterance", "repetition"])
        for painting in paintings:
            name = f"{painting.artist_slug}_{painting.file}"
            for vote in painting.votes:
                utterance = f"This synthetic {painting.genre} looks {MOODS[vote]}."
                writer.writerow([painting.style, name, vote, utterance, VOTES])

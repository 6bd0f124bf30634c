"""What the names of subfolders say about the pictures in them: a class, a split, or nothing."""

import re
from collections.abc import Collection
from dataclasses import dataclass, field

from impasto_core.errors import ImpastoError
from impasto_dataset.dataset import TEST, TRAIN, VALIDATION
from impasto_dataset.settings import SubfolderReading

SPLIT_WORDS = {
    "training": TRAIN,
    "train": TRAIN,
    "validation": VALIDATION,
    "valid": VALIDATION,
    "val": VALIDATION,
    "dev": VALIDATION,
    "testing": TEST,
    "test": TEST,
    "evaluation": TEST,
    "eval": TEST,
}
# The word may be part of a name, as in train2017, seg_test and CycleGAN's trainA, but not of a word, as in contest.
SPLIT_WORD = re.compile(rf"(?<![^\W\d_])(?i:{'|'.join(SPLIT_WORDS)})(?![a-z]|[A-Z]{{2}})")
# StyleGAN2-ADA and img2dataset cut a large collection into folders with such names.
NUMBERED_FOLDER = re.compile(r"\d{5}")


@dataclass
class Subfolders:
    """The class and the split of each picture that has one, by its path, and `notes` on how they were found."""

    classes: dict[str, str] = field(default_factory=dict)
    splits: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


def split_in(name: str) -> str | None:
    """Return the split that the name of a file or a folder mentions: "train", "validation", "test" or None."""
    found = SPLIT_WORD.search(name)
    return SPLIT_WORDS[found[0].lower()] if found else None


def read_subfolders(paths: list[str], archives: Collection[str], reading: SubfolderReading) -> Subfolders:
    """Find the level of folders that gives the splits, and the first other level at which the names differ.

    `archives` are the folders that stand for archives. Those that end in a number are shards, and say nothing of class.
    """
    result = Subfolders()
    if reading == "none":
        return result
    folder_of = {path: path.rpartition("/")[0] for path in paths}
    parts_of = {folder: folder.split("/") for folder in set(folder_of.values()) if folder}
    shards = {archive.rpartition("/")[2] for archive in archives if archive[-1].isdigit()}

    splits: dict[str, str] = {}
    classes: dict[str, str] | None = None
    for depth in range(max(map(len, parts_of.values()), default=0)):
        level = {folder: parts[depth] for folder, parts in parts_of.items() if depth < len(parts)}
        may_be_classes = classes is None
        if not splits and reading != "classes" and _is_split_level(set(level.values()), reading, may_be_classes):
            splits = {folder: split_in(name) or name for folder, name in level.items()}
            level = _besides_split(level)
        level = {folder: name for folder, name in level.items() if name not in shards}
        names = sorted(set(level.values()))
        if not may_be_classes or len(names) < 2:
            continue
        if reading != "classes" and all(map(NUMBERED_FOLDER.fullmatch, names)):
            classes = {}
            result.notes.append(
                f"Numbered subfolders such as {names[0]} were not read as classes. `--subfolders classes` does that."
            )
        else:
            classes = level

    result.splits = {path: splits[folder] for path, folder in folder_of.items() if folder in splits}
    if classes:
        result.classes = {path: classes[folder] for path, folder in folder_of.items() if folder in classes}
    return result


def _is_split_level(names: set[str], reading: SubfolderReading, may_be_classes: bool) -> bool:
    """Tell whether the folders of one level are splits. `train` beside `car` and `boat` is a class."""
    splits = {split_in(name) for name in names}
    if None not in splits:
        return len(splits) > 1
    plain_splits = {SPLIT_WORDS[name.lower()] for name in names if name.lower() in SPLIT_WORDS}
    if reading == "splits":
        return bool(plain_splits)
    if may_be_classes and TRAIN in plain_splits and len(plain_splits) > 1:
        shown = sorted(names, key=lambda name: (name.lower() not in SPLIT_WORDS, name))[:6]
        raise ImpastoError(
            f"The subfolders {', '.join(shown)} may be splits or classes. "
            "Choose with `--subfolders splits` or `--subfolders classes`."
        )
    return False


def _besides_split(level: dict[str, str]) -> dict[str, str]:
    """Return what is left of the split folders' names if that is a class, as the A and B of trainA and trainB are."""
    rests = {folder: SPLIT_WORD.sub("", name, count=1).strip("-_. ") for folder, name in level.items()}
    training_rests = {rest for folder, rest in rests.items() if split_in(level[folder]) == TRAIN}
    if len(training_rests) > 1 and not any(rest[-1:].isdigit() for rest in training_rests):
        return {folder: rest for folder, rest in rests.items() if rest}
    return {}

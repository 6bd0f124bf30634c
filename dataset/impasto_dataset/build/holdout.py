"""Setting pictures aside, so that a model can be measured on pictures that it never saw."""

from collections.abc import Sequence

from impasto_core.files import digest
from impasto_dataset.dataset import TEST, TRAIN


def assign_splits(ids: Sequence[str], digests: Sequence[str], given: Sequence[str], share: float | None) -> list[str]:
    """Return the split of each picture, from its id, the digest of its pixels and the split that its source gave it.

    With a `share` of None, the source's splits stand. A share of 0 holds nothing out, whatever the source says. Any
    other share moves about that many of the training pictures to the test split. The choice depends on a picture's id
    alone, so adding pictures to a collection moves none of the others.

    Identical pictures end on one side. If the source has one of them in its training split, all go where that one does.
    """
    if share == 0 or TRAIN not in given:
        given = [TRAIN] * len(ids)

    # The first id among identical training pictures decides for all of them.
    deciding_ids: dict[str, str] = {}
    for picture_id, pixels, split in zip(ids, digests, given, strict=True):
        if split == TRAIN:
            deciding_ids[pixels] = min(picture_id, deciding_ids.get(pixels, picture_id))

    splits = []
    for pixels, split in zip(digests, given, strict=True):
        if pixels not in deciding_ids:
            splits.append(split)
        elif share and _position(deciding_ids[pixels]) < share:
            splits.append(TEST)
        else:
            splits.append(TRAIN)
    return splits


def _position(picture_id: str) -> float:
    """Return a number from 0 up to 1 that looks random, and is the same for this id in every build."""
    hexadecimal = digest("holdout", picture_id)
    return int(hexadecimal, 16) / 16 ** len(hexadecimal)

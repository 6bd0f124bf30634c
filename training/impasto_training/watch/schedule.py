"""When a run ends a row of its curves, and when it takes a snapshot."""

from itertools import count

# A run has about this many rows and snapshots, however long it is.
ROWS_PER_RUN = 200
SNAPSHOTS_PER_RUN = 12
# Neither comes more often than this, which is also the longest interval of a lazy phase.
MIN_STEPS = 16
# A long run takes a snapshot at least this often.
MAX_SNAPSHOT_IMAGES = 200_000


def is_row_due(steps_done: int, steps_since_row: int, expected_steps: int) -> bool:
    """Say whether a row ends after `steps_done` steps of a run that is expected to take `expected_steps`."""
    interval = max(MIN_STEPS, expected_steps // ROWS_PER_RUN)
    # The expected length of a timed run drifts, so that the steps may never hit a multiple of the interval.
    return steps_done % interval == 0 or steps_since_row >= interval


def snapshot_due(steps_done: int, images_per_step: int, expected_steps: int) -> float | None:
    """Return the kimg of the snapshot that the last step has reached, or None if it has reached none.

    Snapshots lie at the multiples of 1, 2 or 5 times a power of ten, so that their names are easy to type.
    """
    wanted = min(expected_steps * images_per_step / SNAPSHOTS_PER_RUN, MAX_SNAPSHOT_IMAGES)
    interval = _round_up(max(wanted, MIN_STEPS * images_per_step))
    multiple, images_past = divmod(steps_done * images_per_step, interval)
    return multiple * interval / 1000 if images_past < images_per_step else None


def _round_up(number: float) -> int:
    round_numbers = (digit * 10**exponent for exponent in count() for digit in (1, 2, 5))
    return next(candidate for candidate in round_numbers if candidate >= number)

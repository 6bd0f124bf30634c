"""How long a run goes on, in pictures or in minutes, and how far it has come."""

import math
import time
from dataclasses import dataclass

from impasto_training.settings import TrainSettings


def steps_for(kimg: float, images_per_step: int) -> int:
    """Return the fewest steps that show at least `kimg` thousand pictures."""
    return math.ceil(round(kimg * 1000) / images_per_step)


def last_step(settings: TrainSettings, images_per_step: int) -> int | None:
    """Return the number of steps of the whole run, or None if it is given a time."""
    return steps_for(settings.kimg, images_per_step) if settings.minutes is None else None


@dataclass(frozen=True)
class Progress:
    """The time that a run took before this command, has taken in it, and is expected to take from now on."""

    earlier_seconds: float
    elapsed_seconds: float
    remaining_seconds: float
    is_finished: bool


class Budget:
    """Follows a run that resumes at `first_step`, after `earlier_seconds` of training."""

    def __init__(self, settings: TrainSettings, images_per_step: int, first_step: int, earlier_seconds: float) -> None:
        self.last_step = last_step(settings, images_per_step)
        self.total_seconds = 60 * (settings.minutes or 0)
        self._first_step = first_step
        self._earlier_seconds = earlier_seconds
        self._began: float | None = None

    def start_clock(self) -> None:
        """Count the time from now on. Loading the data and building the kernels come before, and do not count."""
        self._began = time.monotonic()

    @property
    def seconds(self) -> float:
        """How long the run has trained, over all the commands that took part in it."""
        elapsed_seconds = 0 if self._began is None else time.monotonic() - self._began
        return self._earlier_seconds + elapsed_seconds

    def is_spent(self, steps_done: int) -> bool:
        """Say whether the run is complete after `steps_done` steps."""
        if self.last_step is None:
            return self.seconds >= self.total_seconds
        return steps_done >= self.last_step

    def expected_steps(self, steps_done: int) -> int:
        """Return the length of the whole run. That of a timed run is estimated from its speed so far."""
        if self.last_step is not None:
            return self.last_step
        remaining_seconds = max(0, self.total_seconds - self.seconds)
        return steps_done + round(remaining_seconds / self._seconds_per_step(steps_done))

    def progress(self, steps_done: int, is_finished: bool) -> Progress:
        """Say where the run stands after `steps_done` steps, of which at least one belongs to this command."""
        remaining_steps = self.expected_steps(steps_done) - steps_done
        return Progress(
            earlier_seconds=self._earlier_seconds,
            elapsed_seconds=self.seconds - self._earlier_seconds,
            remaining_seconds=remaining_steps * self._seconds_per_step(steps_done),
            is_finished=is_finished,
        )

    def _seconds_per_step(self, steps_done: int) -> float:
        return max(self.seconds - self._earlier_seconds, 1e-6) / (steps_done - self._first_step)

"""One run of a planner, which can be stepped both ways."""

import math
from collections.abc import Callable, Iterator
from threading import Thread

from dp_planners.solving.solution import Solution
from dp_planners.viewer.content.lesson import Step

_MOST_NUMBERS_KEPT = 5_000_000
_FEWEST_STEPS_KEPT, _MOST_STEPS_KEPT = 4, 5000


class Planning:
    """Set `wanted`, and `position` follows. Step 0 is before the first sweep.

    Steps are made on a thread, so that a slow one does not freeze the window. Only the latest
    are kept: an older one is made again from the start.
    """

    def __init__(self, start: Callable[[], Iterator[Step]], n_pairs: int) -> None:
        self.wanted: float = 0
        self.position = 0
        self.step: Step | None = None
        self.curve: list[tuple[float, float]] = []
        """The largest change and the error bound of every step so far."""
        self.length: float = math.inf
        """The number of steps of the whole run, once that is known."""
        self.failure: str | None = None
        self._start = start
        self._steps: Iterator[Step] | None = None
        self._made = 0
        self._kept: dict[int, Step] = {}
        self._room = min(max(_MOST_NUMBERS_KEPT // n_pairs, _FEWEST_STEPS_KEPT), _MOST_STEPS_KEPT)
        self._worker: Thread | None = None

    @property
    def solution(self) -> Solution | None:
        return None if self.step is None else self.step.solution

    @property
    def finished(self) -> bool:
        return self.position == self.length

    @property
    def busy(self) -> bool:
        return self.position != self._target

    def catch_up(self, seconds: float) -> None:
        """Move towards `wanted`, waiting no longer than this."""
        if not self._has(self._target):
            if self._worker is None or not self._worker.is_alive():
                self._worker = Thread(target=self._work, daemon=True)
                self._worker.start()
            self._worker.join(seconds)
        target = self._target
        nearest = int(target if self._has(target) else min(target, self._made))
        step = self._kept.get(nearest)
        if target == 0 or (step and (nearest == target or nearest > self.position)):
            self.position, self.step = nearest, step

    def stop(self, seconds: float = 0.0) -> None:
        """Make no more steps, and wait this long for the one in hand."""
        self.wanted = self.position
        if self._worker is not None:
            self._worker.join(seconds)

    @property
    def _target(self) -> float:
        return max(min(self.wanted, self.length), 0)

    def _has(self, step: float) -> bool:
        return step in (0, self.position) or step in self._kept

    def _work(self) -> None:
        try:
            while not self._has(target := self._target):
                if self._steps is None or target <= self._made:
                    self._steps, self._made, self._kept = self._start(), 0, {}
                self._keep(next(self._steps, None))
        except Exception as error:
            # A plugin may raise anything, and the window must outlive it.
            self.failure, self.length = str(error) or type(error).__name__, self._made

    def _keep(self, step: Step | None) -> None:
        if step is None:
            self.length = self._made
            return
        number = self._made + 1
        if number > len(self.curve):
            self.curve.append((step.solution.largest_change, step.solution.error_bound))
        self._kept[number] = step
        self._kept.pop(number - self._room, None)
        self._made = number
        if step.is_last:
            self.length = number

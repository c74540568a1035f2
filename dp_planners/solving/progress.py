"""A progress bar, shown on a terminal once a solve has taken a second."""

import math
import sys
import time
from typing import TYPE_CHECKING, NoReturn

if TYPE_CHECKING:
    from tqdm import tqdm

_DELAY_SECONDS = 1.0


class ProgressBar:
    """Progress is the share of the digits between the first change and `goal` that are gained."""

    def __init__(self, goal: float, steps: int | None, *, enabled: bool) -> None:
        self._goal, self._steps = goal, steps
        on_terminal = enabled and sys.stderr is not None and sys.stderr.isatty()
        self._due = time.monotonic() + _DELAY_SECONDS if on_terminal else math.inf
        self._worst = goal
        self._bar: tqdm[NoReturn] | None = None

    def update(self, step: int, sweeps: int, change: float, method: str) -> None:
        self._worst = max(self._worst, change)
        if time.monotonic() < self._due:
            return
        if self._bar is None:
            from tqdm import tqdm

            layout = "{desc} {percentage:3.0f}%|{bar}| {elapsed}{postfix}"
            self._bar = tqdm(total=1.0, bar_format=layout, leave=False, miniters=0)
            self._bar.start_t -= _DELAY_SECONDS
        digits = math.log(self._worst / self._goal) or 1.0
        share = math.log(self._worst / max(change, self._goal)) / digits
        share = max(share, step / self._steps) if self._steps else share
        self._bar.set_description_str(method, refresh=False)
        self._bar.set_postfix_str(f"{sweeps:,} sweeps, change {change:.1e}", refresh=False)
        self._bar.update(max(0.0, min(share, 0.99) - self._bar.n))

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()

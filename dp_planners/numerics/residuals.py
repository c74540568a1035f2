"""What is left to solve, where values differ by many powers of ten.

A method that works to one absolute precision leaves noise of that size in every value, and so
ruins the small ones. They are mended by solving again for the errors, which are far smaller.
"""

import numpy as np

from dp_envs.support.arrays import Floats
from dp_planners.numerics import tuning
from dp_planners.numerics.precision import Precision
from dp_planners.operators.advantages import advantages
from dp_planners.operators.bellman import Bellman


class Residuals:
    """`largest` is the largest change that a backup would make and that matters, or 0."""

    def __init__(self, bellman: Bellman, values: Floats, precision: Precision) -> None:
        self._bellman, self._values = bellman, values
        self._gains, errors = advantages(bellman, values)
        best = bellman.pairs.argmax(self._gains)
        self._changes, errors = self._gains[best], errors[best]
        # A value may be small only because the terms of its backup cancel.
        sizes = np.maximum(np.abs(values), errors / bellman.facts.precision)
        allowed = np.maximum(precision.at(bellman, sizes), errors)
        self._matters = np.abs(self._changes) > allowed
        self.largest = float(np.abs(self._changes).max(where=self._matters, initial=0))
        finest = allowed.min(where=self._matters, initial=np.inf) / 4
        self.precision = max(float(finest), tuning.DIGITS_PER_ROUND * self.largest)

    def model(self) -> Bellman:
        """One whose values are the errors. It leaves out the residuals that do not matter."""
        ignored = np.where(self._matters, 0.0, self._changes)
        return self._bellman.with_rewards(self._gains - self._bellman.pairs.spread(ignored))

    def corrected(self, errors: Floats) -> Floats:
        """A value with no digit of its own becomes 0, which a true 0 would else never reach."""
        values = self._values + errors
        unborn = (self._values == 0) & (np.abs(errors) < self._drift(self.precision))
        cancelled = np.abs(values) < tuning.CANCELLED_SHARE * np.abs(errors)
        return np.where(cancelled | (unborn & ~self._matters), 0.0, values)

    def without_noise(self) -> Floats:
        """The values, with 0 for those lost in the noise, which sweeps would be slow to forget."""
        small = np.abs(self._values) < self._drift(self.largest)
        wrong = self._drift(np.abs(self._changes)) > np.abs(self._values) / 100
        lost = (small & wrong & self._matters & (self._values != 0)).any()
        return np.where(small, 0.0, self._values) if lost else self._values

    def _drift(self, change: Floats | float) -> Floats | float:
        """How far such a change in every step may add up."""
        return change / (1 - self._bellman.gamma or 1 / tuning.FIRST_GUESS_OF_STEPS)

"""How small a change of a value must be for a method to stop."""

import math
from typing import NamedTuple

import numpy as np

from dp_envs.support.arrays import ROUNDOFF, Floats
from dp_planners.operators.operator import Operator
from dp_planners.operators.primitives import helper

SMALLEST_CHANGE = 1e-307
"""Just above the floats that lose their digits, and on which arithmetic is slow."""


class Threshold(NamedTuple):
    """A change is made if it passes `least`, the `noise` share of the value, and either of
    `absolute` and the `relative` share."""

    least: float
    absolute: float
    relative: float
    noise: float


@helper
def passes(threshold: Threshold, old: float, new: float) -> bool:
    wanted = max(min(threshold.absolute, threshold.relative * abs(new)), threshold.least)
    return abs(new - old) > max(wanted, threshold.noise * abs(new))


class Precision(NamedTuple):
    """A change may be up to `absolute`; and if that is given, up to `relative` times its value."""

    absolute: float
    relative: float | None = None

    def times(self, factor: float) -> "Precision":
        return Precision(factor * self.absolute, self.relative and factor * self.relative)

    def at(self, operator: Operator, sizes: Floats) -> Floats | float:
        """For values of these sizes, but never finer than their rounding."""
        if self.relative is None:
            return max(self.absolute, relative_noise(operator) * float(sizes.max()))
        wanted = np.clip(
            self.relative * sizes, SMALLEST_CHANGE, max(self.absolute, SMALLEST_CHANGE)
        )
        return np.maximum(wanted, relative_noise(operator) * sizes)

    def threshold(self, operator: Operator) -> Threshold:
        """The same rule as `at`, for a kernel."""
        if self.relative is None:
            return Threshold(self.absolute, self.absolute, 0.0, relative_noise(operator))
        return Threshold(SMALLEST_CHANGE, self.absolute, self.relative, relative_noise(operator))

    def uniform(self, operator: Operator, values: Floats) -> float:
        """One figure that is fine enough for all these values. It is 0 if their signs differ."""
        if self.relative is None:
            return self.absolute
        return min(self.absolute, self.relative * least_magnitude(operator, values))


def relative_noise(operator: Operator) -> float:
    return 2 * math.sqrt(operator.facts.precision * ROUNDOFF)


def least_magnitude(operator: Operator, values: Floats) -> float:
    lowest, highest = operator.vectors.extremes(values)
    return max(lowest, -highest, 0.0)

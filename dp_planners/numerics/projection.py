"""Value iteration within a family of simple value functions: V <- fit(T V)."""

import itertools
import math
from collections.abc import Callable, Iterator

from dp_envs.support.arrays import Floats
from dp_planners.errors import NotConvergedError
from dp_planners.numerics.proposal import Proposal
from dp_planners.operators.bellman import Bellman
from dp_planners.operators.operator import noise
from dp_planners.operators.vectors import largest_magnitude

_ROUNDING_OF_A_FIT = 1e-14
_RUNAWAY_GROWTH = 1e12
_LEAST_PROGRESS = 1e-6


def projected_iteration(
    bellman: Bellman, values: Floats, precision: float, fit: Callable[[Floats], Floats]
) -> Iterator[Proposal]:
    """Iterate until the values stand still. Raise if their changes grow, or never shrink."""
    values = fit(values)
    # News of a reward may need a step for each state before the changes shrink at all.
    window = 400 + bellman.n_states
    first_change, earlier_peak, peak = 0.0, math.inf, 0.0
    for step in itertools.count(1):
        previous, values = values, fit(bellman.backup(values).values)
        change = largest_magnitude(values - previous)
        rounding = noise(bellman, values) + _ROUNDING_OF_A_FIT * largest_magnitude(values)
        stable = change <= max(precision, rounding)
        yield Proposal(values, largest_change=change, stable=stable)
        if stable:
            return

        first_change, peak = first_change or change, max(peak, change)
        stalled = step % window == 0 and peak > (1 - _LEAST_PROGRESS) * earlier_peak
        if stalled or change > _RUNAWAY_GROWTH * first_change:
            raise NotConvergedError(
                f"the approximation diverges: after {step:,} iterations its values still change "
                f"by {change:.3g}. Use finer features or groups, or a lower gamma"
            )
        if step % window == 0:
            earlier_peak, peak = peak, 0.0

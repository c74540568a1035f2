"""Iterative refinement: solve for the remaining error, which rounding disturbs far less."""

from collections.abc import Iterator

import numpy as np

from dp_envs.support.arrays import Floats, largest_magnitude
from dp_planners.bellman.bracket import ATTEMPTS, SHRINKAGE
from dp_planners.planners.auto.stages import settle
from dp_planners.planners.base import Proposal, Task


def refinements(task: Task, values: Floats) -> Iterator[Proposal]:
    """For a planner that has finished, and is still asked for more."""
    bellman, precision = task.target, task.precision
    for _ in range(ATTEMPTS):
        advantages, _ = bellman.advantages(values)
        if bellman.gamma == 1:
            # A loop that all but never ends can hold values too high, unless its steps cost.
            advantages -= 4 * precision
        else:
            precision = min(precision, largest_magnitude(bellman.best(advantages)) / 1000)
        errors = settle(bellman.with_rewards(advantages), np.zeros_like(values), precision)
        values, precision = values + errors, precision * SHRINKAGE
        yield Proposal(values, stable=True, method="iterative refinement")

"""Fitted value iteration with linear features.

    w <- the least-squares solution of features @ w = T V,        V = features @ w

A least-squares fit can enlarge errors, so this may diverge at any gamma near enough to 1.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
import scipy
from numpy.typing import ArrayLike

from dp_envs.model.readers.by_state import read_by_state
from dp_planners.numerics.projection import projected_iteration
from dp_planners.numerics.proposal import Proposal
from dp_planners.planners.base import Planner, Task


@dataclass(frozen=True, eq=False)
class FittedValueIteration(Planner):
    """Approximate: `error_bound` says how far off it is. Divergence raises `NotConvergedError`.

    Args:
        features: An (S, k) array, or a function of the state. No constant feature is added.
    """

    features: ArrayLike | Callable[[int], ArrayLike]

    approximate = True

    def steps(self, task: Task) -> Iterator[Proposal]:
        """One for each backup of `task`, with its fit."""
        n_states = task.bellman.n_states
        features = read_by_state("features", self.features, n_states).reshape(n_states, -1)
        # Scaled alike, a small feature is not mistaken for a redundant one.
        sizes = np.abs(features).max(axis=0)
        basis = scipy.linalg.orth(features / np.where(sizes > 0, sizes, 1))
        return projected_iteration(
            task.bellman,
            task.values,
            task.precision.absolute,
            lambda values: basis @ (values @ basis),
        )

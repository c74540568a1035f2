"""State aggregation: value iteration in which the states of a group share one value.

    W(group) <- mean over the group's states s of (T V)(s),        V(s) = W(group of s)

Averaging enlarges no error, so at a gamma below 1 this always settles.
"""

from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from dp_envs.support.arrays import Ints, sums_by
from dp_planners.numerics.projection import projected_iteration
from dp_planners.numerics.proposal import Proposal
from dp_planners.planners.base import Planner, Task


@dataclass(frozen=True, eq=False)
class StateAggregation(Planner):
    """Approximate: the solution's `error_bound` says how far off it is.

    Args:
        groups: Each state's group, under any label: S of them, or a function of the state.
    """

    groups: Sequence[Hashable] | Ints | Callable[[int], Hashable]

    approximate = True

    def steps(self, task: Task) -> Iterator[Proposal]:
        """One for each backup of `task`, with its means."""
        groups = self._group_numbers(task.bellman.n_states)
        sizes = np.bincount(groups)
        return projected_iteration(
            task.bellman,
            task.values,
            task.precision.absolute,
            lambda values: (sums_by(groups, values, len(sizes)) / sizes)[groups],
        )

    def _group_numbers(self, n_states: int) -> Ints:
        labels = self.groups
        if callable(labels):
            labels = [labels(state) for state in range(n_states)]
        numbers: dict[Hashable, int] = {}
        try:
            groups = [numbers.setdefault(labels[s], len(numbers)) for s in range(len(labels))]
        except (TypeError, KeyError) as error:
            raise ValueError(f"groups must be one label for each state: {error}") from error
        if len(groups) != n_states:
            raise ValueError(f"groups must label each of {n_states} states, not {len(groups)}")
        return np.array(groups)

"""Generalized policy iteration (Sutton and Barto, section 4.6)."""

from collections.abc import Iterator
from dataclasses import dataclass

from dp_envs.support import parameters
from dp_planners.numerics.proposal import Proposal
from dp_planners.numerics.shifting import shifted, shifted_residual
from dp_planners.planners.base import Planner, Task


@dataclass(frozen=True)
class GeneralizedPolicyIteration(Planner):
    """Improves the policy, evaluates it only in part, and repeats: modified policy iteration.

    Args:
        sweeps: The sweeps of each evaluation. The first is the improvement's own backup, so with
            one it is synchronous value iteration.
    """

    sweeps: int = 10

    synchronous = True

    def steps(self, task: Task) -> Iterator[Proposal]:
        """One for each improvement of the policy for `task`, with its evaluation."""
        bellman, values = task.bellman, task.values
        while True:
            # Policy improvement
            backup = bellman.backup(values)
            precision = task.precision.uniform(bellman, backup.values)
            if self.sweeps == 1 or backup.largest_change <= precision:
                values, sweeps = backup.values, 1
            elif shifted_residual(bellman, backup) <= precision and bellman.gamma < 1:
                values, sweeps = shifted(bellman, backup), 1
            else:
                # Policy evaluation, cut short
                chain = bellman.following(backup.pairs)
                values, sweeps = backup.values, self.sweeps
                for _ in range(self.sweeps - 1):
                    values = chain.backup(values).values
            yield Proposal(values, sweeps, largest_change=backup.largest_change)

    def __post_init__(self) -> None:
        parameters.integer("sweeps", self.sweeps, 1)

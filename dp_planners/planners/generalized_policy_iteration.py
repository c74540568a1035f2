"""Generalized policy iteration: improve the policy, evaluate it only in part, and repeat."""

from collections.abc import Iterator
from dataclasses import dataclass

from dp_envs.support import parameters
from dp_planners.bellman.shifting import shifted, shifted_residual
from dp_planners.planners.base import Planner, Proposal, Task


@dataclass(frozen=True)
class GeneralizedPolicyIteration(Planner):
    """Also called modified policy iteration. With one sweep it is synchronous value iteration."""

    sweeps: int = 10
    """The sweeps of each evaluation. The first of them is the improvement's own backup."""

    synchronous = True

    def steps(self, task: Task) -> Iterator[Proposal]:
        bellman, values = task.bellman, task.values
        while True:
            backup = bellman.backup(values)
            if self.sweeps == 1 or backup.largest_change <= task.precision:
                values, sweeps = backup.values, 1
            elif shifted_residual(bellman, backup) <= task.precision:
                values, sweeps = shifted(bellman, backup), 1
            else:
                chain = bellman.following(backup.pairs)
                values, sweeps = backup.values, self.sweeps
                for _ in range(self.sweeps - 1):
                    values = chain.backup(values).values
            yield Proposal(values, sweeps, largest_change=backup.largest_change)

    def __post_init__(self) -> None:
        parameters.integer("sweeps", self.sweeps, 1)

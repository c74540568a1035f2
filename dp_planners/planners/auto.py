"""The default planner."""

from collections.abc import Iterator
from dataclasses import dataclass

from dp_planners.numerics.proposal import Proposal
from dp_planners.numerics.stages import stages
from dp_planners.planners.base import Goal, Planner, PolicyLike, Task


@dataclass(frozen=True)
class Auto(Planner):
    """Chooses its method from the model's structure and from the progress that it sees."""

    synchronous = True

    def steps(self, task: Task) -> Iterator[Proposal]:
        """The steps of each method that it tries on `task`."""
        return stages(task.target, task.values, task.precision)


@dataclass(frozen=True, eq=False)
class AutoEvaluation(Auto):
    """`Auto` on a fixed policy."""

    policy: PolicyLike

    @property
    def goal(self) -> Goal:
        return Goal(policy=self.policy)

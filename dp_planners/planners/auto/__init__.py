"""The default planner."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any

from dp_planners.planners.auto.refinement import refinements
from dp_planners.planners.auto.stages import only_synchronous, stages
from dp_planners.planners.average import average_policy_iteration, relative_value_iteration
from dp_planners.planners.base import Goal, Planner, Proposal, Task

_MOST_STATES_TO_SKIP_RELATIVE_SWEEPS = 500
_RELATIVE_SWEEPS = 500


@dataclass(frozen=True)
class Auto(Planner):
    """Chooses its method from the model's structure and from the progress that it sees."""

    synchronous = True

    def steps(self, task: Task) -> Iterator[Proposal]:
        bellman = task.target
        if not bellman.on_cpu:
            yield from only_synchronous(bellman, task.values, task.precision)
            return
        for last in stages(bellman, task.values, task.precision):
            yield last
        yield from refinements(task, last.values)

    def average_steps(self, task: Task) -> Iterator[Proposal]:
        bellman, bias = task.target, task.values
        if not bellman.can_be_listed:
            yield from relative_value_iteration(bellman, bias)
        if bellman.n_states > _MOST_STATES_TO_SKIP_RELATIVE_SWEEPS:
            for proposal in islice(relative_value_iteration(bellman, bias), _RELATIVE_SWEEPS):
                yield proposal
            bias = proposal.values
        yield from average_policy_iteration(bellman, bellman.backup(bias).pairs)

    def check_horizon(self) -> None:
        pass


@dataclass(frozen=True, eq=False)
class AutoEvaluation(Auto):
    """`Auto` on a fixed policy."""

    policy: Any

    @property
    def goal(self) -> Goal:
        return Goal(policy=self.policy)

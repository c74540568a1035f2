"""Iterative policy evaluation: V(s) <- sum over a of policy(a | s) Q(s, a)."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from dp_planners.planners.average import relative_value_iteration
from dp_planners.planners.base import Goal, Proposal, Task
from dp_planners.planners.sweeping import SweepingPlanner


@dataclass(frozen=True, eq=False)
class PolicyEvaluation(SweepingPlanner):
    """Finds the values of `policy`, sweep by sweep."""

    policy: Any = "uniform"

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.policy is None:
            raise ValueError("policy must be a policy, such as 'uniform', not None")

    @property
    def goal(self) -> Goal:
        return Goal(policy=self.policy)

    @property
    def synchronous(self) -> bool:  # type: ignore[override]
        return self.could_be_synchronous

    def steps(self, task: Task) -> Iterator[Proposal]:
        if self.on == "v":
            return self.chain_evaluation(task.target, task.values)
        assert task.policy is not None
        return self.evaluation(task.bellman, task.policy, Proposal(task.values))

    def average_steps(self, task: Task) -> Iterator[Proposal]:
        self.require_plain_sweeps("criterion='average'")
        return relative_value_iteration(task.target, task.values)

    def check_horizon(self) -> None:
        self.require_plain_sweeps("a horizon")

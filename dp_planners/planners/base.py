"""What a planner is: a small configuration object that proposes values, step by step."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any, NamedTuple

from dp_envs.support.arrays import Floats
from dp_planners.bellman.operator import Bellman, Policy


class Proposal(NamedTuple):
    """One step's values, with what else the planner can tell. A bare array will also do."""

    values: Floats
    sweeps: int = 1
    """How many passes over the states the step took."""
    q_values: Floats | None = None
    """The Q value of each pair, if the planner works on those."""
    largest_change: float | None = None
    """Saves the driver from working it out."""
    stable: bool | None = None
    """Whether the planner thinks that it has finished, if it can tell."""
    method: str | None = None
    """What the planner is doing, if it has more than one way."""


class Goal(NamedTuple):
    """Whose values the planner is after. By default, the best policy's."""

    policy: Any = None
    """Those of this policy."""
    initial_policy: Any = None
    """Still the best policy's, starting from this one."""
    epsilon: float = 0.0
    """Those of the best epsilon-soft policy."""
    share_ties: bool = False
    """Whether the solution's `action_probabilities` spread over tied actions."""


class Task(NamedTuple):
    """What a planner is given."""

    bellman: Bellman
    values: Floats
    """The values to start from."""
    tol: float
    target: Bellman
    """The operator whose fixed point is wanted: `bellman`, unless the goal says otherwise."""
    policy: Policy | None = None
    """The goal's policy or initial policy, over the pairs of `bellman`."""

    @property
    def precision(self) -> float:
        """A change of the values small enough for `tol`. At gamma 1 it is only a guess."""
        gamma = self.bellman.gamma
        return 0.6 * self.tol * (1 - gamma if gamma < 1 else 1e-4)


class Planner(ABC):
    """Implement `steps`. The driver bounds the error and decides when to stop."""

    theta: float | None = None
    """If set, stop after the first sweep whose largest change is below it, whatever the error."""
    approximate: bool = False
    """If true, stop when the steps do, and report the error, however large."""
    synchronous: bool = False
    """If true, it needs only `backup`, `following` and sums of values, so it can run on a GPU."""

    @property
    def goal(self) -> Goal:
        return Goal()

    @abstractmethod
    def steps(self, task: Task) -> Iterator[Proposal | Floats]:
        """Propose ever better values, starting from `task.values`. It need never end."""

    def average_steps(self, task: Task) -> Iterator[Proposal]:
        """Propose ever better biases for `criterion="average"`."""
        raise ValueError(
            f"{type(self).__name__} cannot plan for criterion='average': "
            "use auto, value_iteration or policy_iteration"
        )

    def check_horizon(self) -> None:
        """Raise unless backward induction is what this planner means over a finite horizon."""
        raise ValueError(
            f"{type(self).__name__} cannot plan for a horizon, which is solved by backward "
            "induction: use auto or value_iteration"
        )

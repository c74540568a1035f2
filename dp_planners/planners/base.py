"""What a planner is: a small configuration object that proposes values, step by step."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import ArrayLike

from dp_envs.support.arrays import Floats
from dp_planners.numerics.precision import Precision
from dp_planners.numerics.proposal import Proposal
from dp_planners.operators.bellman import Bellman
from dp_planners.operators.pairs import Policy


class Predicts(Protocol):
    """An agent with Stable-Baselines3's `predict`."""

    @property
    def predict(self) -> Callable[..., object]: ...


PolicyLike = str | ArrayLike | Mapping[int, ArrayLike] | Callable[..., object] | Predicts
"""A policy in any form: "uniform", actions or probabilities by state, a `Solution`, or an agent."""


class Goal(NamedTuple):
    """Whose values the planner is after. By default, the best policy's.

    Attributes:
        policy: Those of this policy.
        initial_policy: Still the best policy's, starting from this one.
        epsilon: Those of the best epsilon-soft policy, which gives each of a state's n actions a
            probability of at least epsilon / n.
        share_ties: Whether the solution's `action_probabilities` spread over tied actions.
    """

    policy: PolicyLike | None = None
    initial_policy: PolicyLike | None = None
    epsilon: float = 0.0
    share_ties: bool = False


class Task(NamedTuple):
    """What a planner is given.

    Attributes:
        bellman: The model's operator. On a GPU it has only `backup` and `following`.
        values: The values to start from.
        tol: The largest error allowed in any value.
        target: The operator whose fixed point is wanted: `bellman`, unless the goal says otherwise.
        policy: The goal's policy or initial policy, over the pairs of `bellman`.
        precision: How small a change of a value must be to meet `tol`.
        has_one_solution: False if `bellman` is the caller's own table at gamma 1, on which a
            policy may never end. A plugin is always given a model with one solution.
    """

    bellman: Bellman
    values: Floats
    tol: float
    target: Bellman
    policy: Policy | None = None
    precision: Precision = Precision(0.0)
    has_one_solution: bool = True


class Planner(ABC):
    """Implement `steps`. The driver bounds the error and decides when to stop.

    A planner that also has `average_steps(task)`, which proposes ever better biases, can plan for
    `criterion="average"`.

    Attributes:
        theta: If set, stop after the first sweep whose largest change is below it.
        approximate: If true, stop when the steps do, and report the error, however large.
        synchronous: If true, it needs only `backup`, `following` and sums of values, so it can
            run on a GPU.
    """

    theta: float | None = None
    approximate: bool = False
    synchronous: bool = False

    @property
    def goal(self) -> Goal:
        """Whose values it is after."""
        return Goal()

    @abstractmethod
    def steps(self, task: Task) -> Iterator[Proposal | Floats]:
        """Propose ever better values, starting from `task.values`. It need never end."""


def proposals(planner: Planner, steps: object) -> Iterator[Proposal | Floats]:
    """What a planner's `steps` gave, unless it is a result in place of a series of them."""
    is_result = isinstance(steps, Proposal | Mapping) or hasattr(steps, "__array__")
    if isinstance(steps, tuple | list):
        is_result = isinstance(steps, tuple) or any(map(np.isscalar, steps[:1]))
    if is_result or not isinstance(steps, Iterable):
        given = "nothing" if steps is None else "a result"
        raise ValueError(
            f"{type(planner).__name__}.steps returns {given}, and must yield its values: write "
            "`yield values` after each sweep, in place of `return`"
        )
    return iter(steps)


def name_of(planner: Planner) -> str:
    """The planner's class, in words."""
    return re.sub(r"(?<=[a-z])(?=[A-Z])", " ", type(planner).__name__).lower()

"""Tries a planner on problems whose answers are known in closed form."""

from typing import NamedTuple

import numpy as np

from dp_envs.model.rows import Outcome
from dp_planners.errors import NotConvergedError
from dp_planners.planners.base import Planner
from dp_planners.solving.api import solve


class _Known(NamedTuple):
    name: str
    table: list[list[list[Outcome]]]
    gamma: float
    values: list[float]


def _corridor(length: int, gamma: float) -> _Known:
    """Step left, or right with probability 1/2. Leaving on the right pays 1."""
    table = [
        [
            [(1.0, max(state - 1, 0), 0.0, False)],
            [(0.5, state, 0.0, False), (0.5, min(state + 1, length - 1), last * 1.0, last)],
        ]
        for state in range(length)
        for last in [state == length - 1]
    ]
    per_cell = gamma / (2 - gamma)
    values = [per_cell ** (length - state) / gamma for state in range(length)]
    return _Known(f"a slippery corridor at gamma {gamma}", table, gamma, values)


_PROBLEMS = [
    _Known("one endless reward", [[[(1.0, 0, 1.0, False)]]], 0.9, [10]),
    _Known("no future", [[[(1.0, 0, 1.0, False)], [(1.0, 0, 2.0, False)]]], 0.0, [2]),
    _Known(
        "a small prize now or a large one later",
        [
            [[(1.0, 0, 1.0, True)], [(1.0, 1, 0.0, False)]],
            [[(1.0, 1, 10.0, True)], [(1.0, 1, -100.0, True)]],
        ],
        0.9,
        [9, 10],
    ),
    _Known(
        "a cycle of costs, with unequal numbers of actions",
        [[[(1.0, 1, -1.0, False)], [(1.0, 0, -4.0, False)]], [[(1.0, 0, -3.0, False)]]],
        0.5,
        [-10 / 3, -14 / 3],
    ),
    _Known(
        "a first action that never ends",
        [[[(1.0, 0, -1.0, False)], [(0.5, 0, -1.0, False), (0.5, 0, -1.0, True)]]],
        1.0,
        [-2],
    ),
    _corridor(12, 0.95),
    _corridor(12, 1.0),
]


def check_planner(planner: str | Planner) -> None:
    """Raise `AssertionError` unless the planner finds the optimal values of each known problem.

    Each is solved twice: from zero, and from values that are far too high.

    Args:
        planner: A `Planner`, or its name.
    """
    for known in _PROBLEMS:
        for start in (0.0, 100.0):
            where = f"on {known.name}, starting from {start:g}"
            initial = np.full(len(known.values), start)
            try:
                solution = solve(known.table, planner, gamma=known.gamma, initial_values=initial)
            except NotConvergedError as error:
                raise AssertionError(f"the planner did not converge {where}: {error}") from error
            if not solution.converged or np.abs(solution.values - known.values).max() > 1.1e-6:
                raise AssertionError(
                    f"the planner found {solution.values} {where}; the optimum is {known.values}"
                )

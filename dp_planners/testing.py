"""Tries a planner on problems whose answers are known in closed form."""

from typing import NamedTuple

import numpy as np

from dp_envs.model.rows import Outcome
from dp_envs.narration.wording import counted
from dp_planners.agents.grading.grade import grade
from dp_planners.errors import NotConvergedError
from dp_planners.operators.models import bellman_of
from dp_planners.planners.base import Planner
from dp_planners.planners.registry import as_planner
from dp_planners.solving.api import solve
from dp_planners.solving.solution import Solution

_TOL = 1.1e-6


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


def check_planner(planner: str | Planner | type[Planner]) -> None:
    """Raise `AssertionError` unless the planner finds the optimal values of each known problem.

    Each is solved twice: from zero, and from values that are far too high. The message tells the
    planner's author what went wrong, and if it can, what to change.

    Args:
        planner: A `Planner`, its class, its name, or "module:Class".
    """
    try:
        planner = as_planner(planner)
    except ValueError as error:
        raise AssertionError(str(error)) from error
    for known in _PROBLEMS:
        for start in (0.0, 100.0):
            _check(planner, known, start)


def _check(planner: Planner, known: _Known, start: float) -> None:
    where = f"{type(planner).__name__} fails on {known.name}, starting from {start:g}"
    initial = np.full(len(known.values), start)
    try:
        found = solve(known.table, planner, gamma=known.gamma, initial_values=initial)
    except NotConvergedError as error:
        fault = str(error) if error.solution is None else _fault(error.solution, known, start)
        raise AssertionError(f"{where}. It did not converge: {fault}") from error
    except Exception as error:
        raise AssertionError(f"{where}. {type(error).__name__}: {error}") from error
    if not found.converged or np.abs(found.values - known.values).max() > _TOL:
        raise AssertionError(f"{where}: {_fault(found, known, start)}")


def _fault(found: Solution, known: _Known, start: float) -> str:
    if found.iterations == 0:
        return "steps ended before its first `yield`. Yield the values after each sweep"
    facts = (
        f"after {counted(found.iterations, 'step')} its values are {found.values}, "
        f"and the optimum is {np.array(known.values, float)}"
    )
    if (found.values == start).all():
        return f"{facts}. They never change: yield the new values, and not task.values"
    backup = bellman_of(found.mdp, known.gamma).backup
    if np.allclose(found.values, backup(np.full(len(known.values), start)).values):
        return (
            f"{facts}. That is one sweep's worth: yield inside a loop, `while True:`, and start "
            "each sweep from the values of the one before"
        )
    mistake = grade(known.table, values=found.values, gamma=known.gamma, tol=_TOL).mistake
    return facts if mistake is None else f"{facts}. Likely mistake: {mistake}"

"""Average cost on queues, against relative value iteration written with SciPy."""

from functools import partial
from statistics import geometric_mean
from typing import Any

import numpy as np
import scipy.sparse as sp

import dp_planners as dp
from benchmarking.measuring import (
    check_agreement,
    fastest,
    milliseconds,
    peak_megabytes,
    ratio,
    show,
)
from benchmarking.peers import TOL, Timed, timed

SHAPES = (20,) * 3, (30,) * 3, (15,) * 4, (50,) * 3
LOAD = 0.9


def queues(shape: tuple[int, ...]) -> tuple[Any, Any, Any]:
    """Queue i is served at rate i + 1, one at a time, and each waiting job costs 1 a step.

    Returns the arguments of `MDP.from_outcomes`. The events are each queue's arrival, a service,
    and nothing.
    """
    count, n_states = len(shape), np.prod(shape)
    lengths = np.column_stack(np.unravel_index(np.arange(n_states), shape))
    rates, unit = np.arange(1.0, count + 1), np.eye(count, dtype=int)
    weights, targets = [], []
    for served, rate in enumerate(rates):
        weights.append([*(LOAD * rates / count), rate, count - rate])
        moved = [lengths + move for move in (*unit, -unit[served], 0)]
        targets.append([np.ravel_multi_index(each.T, shape, mode="clip") for each in moved])
    chances = np.array(weights) / sum(weights[0])
    return chances, np.transpose(targets, (2, 0, 1)).copy(), -1.0 * lengths.sum(1)[:, None, None]


def _by_scipy(chances: Any, targets: Any, rewards: Any) -> Timed:
    n_states, n_actions, n_events = targets.shape

    def load() -> Any:
        starts = np.arange(0, targets.size + 1, n_events)
        weights = chances.repeat(n_states, axis=0).ravel()
        return sp.csr_array((weights, targets.swapaxes(0, 1).ravel(), starts))

    def iterate(matrix: Any) -> Any:
        bias, low, high = np.zeros(n_states), -np.inf, np.inf
        while high - low >= 2 * TOL:
            changes = (matrix @ bias).reshape(n_actions, -1).max(axis=0) + rewards.ravel() - bias
            low, high = changes.min(), changes.max()
            bias += changes - changes[0]
        return np.array([(low + high) / 2])

    return timed(load, iterate)


def _by_us(*model: Any) -> Timed:
    return timed(
        lambda: dp.MDP.from_outcomes(*model),
        lambda mdp: dp.solve(mdp, criterion="average", tol=TOL).gains,
    )


def average_cost(shapes: tuple[tuple[int, ...], ...] = SHAPES) -> None:
    rows, ratios = [], []
    for shape in shapes:
        model = queues(shape)
        mine, theirs = (fastest(partial(run, *model)) for run in (_by_us, _by_scipy))
        check_agreement("dp-gym", mine.values, theirs.values)
        ratios.append(theirs.total / mine.total)
        rows.append(
            [
                f"{len(shape)} queues of {shape[0]}",
                f"{len(mine.values):,}",
                f"{mine.values[0]:.5f}",
                *map(milliseconds, (theirs.total, mine.total)),
                f"**{ratio(theirs.total, mine.total)}**",
                f"{peak_megabytes(partial(_by_us, *model)):,.0f}",
            ]
        )
    rows.append(["geometric mean", "", "", "", "", f"**{geometric_mean(ratios):.1f}x**"])
    headers = ["Model", "States", "Gain", "SciPy ms", "Our ms", "Ratio", "Peak MB"]
    show("Average cost", headers, rows)

"""Timing, peak memory and the check of an answer."""

import time
import tracemalloc
from collections.abc import Callable
from typing import Any

import numpy as np
from tabulate import tabulate

from benchmarking.models import Pairs
from benchmarking.peers import TOL, Timed

_SECONDS_OF_REPEATS = 2.0


def fastest(run: Callable[[], Timed]) -> Timed:
    """The best of the runs that fit into two seconds, and of two at least unless one is slow."""
    # Lets the threads of the last contender's BLAS fall asleep.
    time.sleep(0.3)
    best, spent = run(), 0.0
    while spent < _SECONDS_OF_REPEATS and best.total < 4 * _SECONDS_OF_REPEATS:
        latest = run()
        best, spent = min(best, latest, key=lambda each: each.total), spent + latest.total
    return best


def peak_megabytes(run: Callable[[], Any]) -> float:
    tracemalloc.start()
    run()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def check_residual(model: Pairs, gamma: float, values: Any) -> None:
    """Prove with SciPy alone that the values are within `TOL` of the optimum."""
    q = model.rewards + gamma * (model.transitions @ values)
    best = np.maximum.reduceat(q, model.states.searchsorted(np.arange(len(values))))
    if not (error := np.abs(best - values).max() / (1 - gamma)) <= TOL:
        raise AssertionError(f"an answer may be off by {error:.1e}")


def check_agreement(who: str, values: Any, checked: Any) -> None:
    if not (gap := np.abs(values[: len(checked)] - checked).max()) <= 2 * TOL:
        raise AssertionError(f"{who} is off by {gap:.1e}")


def milliseconds(seconds: float) -> str:
    return f"{1000 * seconds:,.0f}" if seconds >= 0.1 else f"{1000 * seconds:.3g}"


def ratio(theirs: float, ours: float) -> str:
    return f"{theirs / ours:.1f}x"


def show(title: str, headers: list[str], rows: list[list[str]]) -> None:
    print(
        f"### {title}\n\n{tabulate(rows, headers, 'github', disable_numparse=True)}\n", flush=True
    )

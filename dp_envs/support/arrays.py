"""Array types, and the small array operations that every layer shares."""

from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.integer[Any]]
OneOrMany = int | Ints
Flags = NDArray[np.bool_]
Array = TypeVar("Array", bound=NDArray[Any])

ROUNDOFF = 2.0**-53
"""The largest relative error of one operation on 64-bit floats."""


def read_only(array: Array) -> Array:
    view = array.view()
    view.flags.writeable = False
    return view


def offsets(lengths: Ints) -> Ints:
    """Where each of consecutive runs starts, and where the last one ends."""
    starts = np.zeros(len(lengths) + 1, np.int32)
    np.cumsum(lengths, dtype=np.int32, out=starts[1:])
    return starts


def run_lengths(starts: Ints) -> Ints:
    return starts[1:] - starts[:-1]


def run_numbers(starts: Ints) -> Ints:
    """For each element, the run that it belongs to."""
    return np.arange(len(starts) - 1, dtype=np.int32).repeat(run_lengths(starts))


def take_runs(starts: Ints, runs: Ints) -> tuple[Ints, Ints]:
    """The new offsets and the old positions of the elements in the chosen runs."""
    lengths = starts[runs + 1] - starts[runs]
    taken = offsets(lengths)
    positions = (starts[runs] - taken[:-1]).repeat(lengths)
    positions += np.arange(taken[-1], dtype=np.int32)
    return taken, positions


def sums_by(groups: Ints, terms: Floats, count: int) -> Floats:
    """The sum of the terms in each of `count` groups."""
    return np.bincount(groups, terms, count).astype(np.float64, copy=False)


def running_total(probabilities: Floats) -> Floats:
    """0, and then the sum so far after each."""
    return np.concatenate(([0.0], probabilities.cumsum()))

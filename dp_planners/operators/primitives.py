"""What kernels are written with. Each works as plain Python too, so numba need not be loaded."""

from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from dp_envs.support.arrays import Floats

Function = TypeVar("Function", bound=Callable[..., object])
Index = Any
"""An integer of whichever width and sign numba infers."""

ONE = np.uint32(1)
"""Adding a plain 1 to an unsigned index would make it signed."""

HELPERS: list[Callable[..., object]] = []
AS_WRITTEN: set[object] = set()


def helper(function: Function) -> Function:
    """Mark a function that kernels call."""
    HELPERS.append(function)
    return function


def as_written(function: Function) -> Function:
    """Mark a function whose arithmetic the compiler must not rearrange."""
    AS_WRITTEN.add(function)
    return function


@helper
def unsigned_range(start: Index, stop: Index) -> range:
    return range(np.uint32(start), np.uint32(stop))


def prefetch(array: NDArray[np.generic], index: Index) -> None:
    """Start loading an entry that will be needed soon. Uncompiled, it does nothing."""


def dot(x: Floats, y: Floats) -> float:
    """NumPy's. Compiled, it is a plain loop, which spares each short row a call to BLAS."""
    return x.dot(y)


def inner_products(rows: Floats, row: int, out: Floats) -> None:
    """Of each row with one of them. Not by BLAS, whose idle threads would spin on our cores."""
    out[: len(rows)] = np.einsum("ij,j", rows, rows[row])


def solve_for_ones(matrix: Floats, out: Floats, work: Floats) -> float:
    """Solve a tiny positive definite system for a right side of ones, and return the sum or NaN.

    Compiled, it eliminates in `work`, because numba takes seconds to compile a call to LAPACK.
    """
    try:
        out[:] = np.linalg.solve(matrix, np.ones(len(out)))
    except np.linalg.LinAlgError:
        return np.nan
    return float(out.sum())

"""Compiles kernels with numba, but only once that pays.

Loading numba and a cached kernel takes longer than a textbook problem does. So kernels start as
the plain Python that they are, and the process switches when it has spent about that long.
Costs are estimated, never clocked, so a program takes the same path on every run.
"""

import threading
from typing import cast

import numpy as np

from dp_envs.support.arrays import Ints
from dp_planners.operators.primitives import Function

_SECONDS_PER_INTERPRETED_STEP = 4e-7
PATIENCE_SECONDS = 0.7
# A call this slow uncompiled is one of many, and there is no point in waiting for the rest.
_SLOW_CALL_SECONDS = 0.05

patience = PATIENCE_SECONDS
"""The seconds that the process may still spend uncompiled."""

_kernels: dict[object, object] = {}
_compiling = threading.Lock()


def worth_compiling(seconds: float) -> bool:
    """Whether to compile, rather than spend `seconds` more on an uncompiled path."""
    global patience
    slow = seconds > _SLOW_CALL_SECONDS
    patience -= PATIENCE_SECONDS if slow else seconds
    return slow or patience <= 0


def kernel_for(function: Function, steps: float) -> Function:
    """The function, compiled or not, for a call whose inner loop runs about `steps` times."""
    worthwhile = worth_compiling(steps * _SECONDS_PER_INTERPRETED_STEP)
    return compiled(function) if worthwhile else function


def compiled(function: Function) -> Function:
    if function not in _kernels:
        from dp_planners.operators.compiler import compile_kernel

        with _compiling:
            _kernels.setdefault(function, compile_kernel(function))
    return cast(Function, _kernels[function])


def unsigned(indices: Ints) -> Ints:
    """32-bit indices as unsigned, which spares each use numba's test for a negative index."""
    if indices.itemsize != 4:
        indices = indices.astype(np.int32)
    return indices.view(np.uint32)

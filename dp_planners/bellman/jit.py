"""Compiles kernels with numba, but only once that pays.

Loading numba and a cached kernel takes longer than a textbook problem does. So kernels start as
the plain Python that they are, and the process switches when it has spent about that long.
Costs are estimated, never clocked, so a program takes the same path on every run.
"""

import threading
from collections.abc import Callable
from functools import cache
from typing import Any, TypeVar

import numpy as np

from dp_envs.support.arrays import Floats, Ints

Function = TypeVar("Function", bound=Callable[..., Any])

SECONDS_PER_INTERPRETED_STEP = 4e-7
_PATIENCE_SECONDS = 0.7
# A call this slow uncompiled is one of many, and there is no point in waiting for the rest.
_SLOW_CALL_SECONDS = 0.05

# Reordering a sum is safe for our bounds, which hold for any order.
_OPTIONS: Any = {"fastmath": {"reassoc", "contract"}, "error_model": "numpy"}

_seconds_spent = 0.0
_unregistered_helpers: list[Callable[..., Any]] = []
_registering = threading.Lock()


def worth_compiling(seconds: float) -> bool:
    """Whether to compile, rather than spend `seconds` more on an uncompiled path."""
    global _seconds_spent
    _seconds_spent += _PATIENCE_SECONDS if seconds > _SLOW_CALL_SECONDS else seconds
    return _seconds_spent >= _PATIENCE_SECONDS


def helper(function: Function) -> Function:
    """Mark a function that kernels call. Numba's cache needs it in the same file as they are."""
    _unregistered_helpers.append(function)
    return function


def prefetch(array: Any, index: Any) -> None:
    """Start loading an entry that will be needed soon. Uncompiled, it does nothing."""


def dot(x: Floats, y: Floats) -> Any:
    """NumPy's. Compiled, it is a plain loop, which spares each short row a call to BLAS."""
    return x.dot(y)


def _dot_by_loop(x: Any, y: Any) -> Any:
    total = 0.0
    for place in range(len(x)):
        total += x[place] * y[place]
    return total


def kernel_for(function: Function, steps: float) -> Function:
    """The function, compiled or not, for a call whose inner loop runs about `steps` times."""
    return compiled(function) if worth_compiling(steps * SECONDS_PER_INTERPRETED_STEP) else function


@cache
def compiled(function: Callable[..., Any]) -> Any:
    import numba.extending

    with _registering:
        _register_primitives()
        while _unregistered_helpers:
            numba.extending.register_jitable(forceinline=True, **_OPTIONS)(
                _unregistered_helpers.pop()
            )
    try:
        return numba.njit(function, cache=True, nogil=True, **_OPTIONS)
    except RuntimeError:
        # Neither the package nor the home folder can be written to.
        return numba.njit(function, nogil=True, **_OPTIONS)


@cache
def _register_primitives() -> None:
    from llvmlite import ir
    from numba import extending, types

    @extending.intrinsic
    def instruction(_: Any, array: Any, index: Any) -> Any:
        def generate(context: Any, builder: Any, _: Any, arguments: Any) -> None:
            data = context.make_array(array)(context, builder, arguments[0]).data
            address = builder.bitcast(builder.gep(data, arguments[1:]), ir.IntType(8).as_pointer())
            # For reading, into every level of the data cache.
            operands = [address, *map(ir.IntType(32), (0, 3, 1))]
            kind = ir.FunctionType(ir.VoidType(), [operand.type for operand in operands])
            builder.call(builder.module.declare_intrinsic("llvm.prefetch.p0", (), kind), operands)

        return types.void(array, types.intp), generate

    call: Any = instruction
    extending.overload(dot, _OPTIONS | {"forceinline": True}, strict=False)(
        lambda x, y: _dot_by_loop
    )
    extending.overload(prefetch)(lambda array, index: lambda array, index: call(array, index))


def unsigned(indices: Ints) -> Ints:
    """32-bit indices as unsigned, which spares each use numba's test for a negative index."""
    return indices.astype(np.int32, copy=False).view(np.uint32)

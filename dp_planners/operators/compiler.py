"""All that we ask of numba on the CPU. It is imported when the first kernel is compiled."""

import hashlib
import inspect
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numba
from llvmlite import ir
from numba import extending
from numba.core import caching

from dp_envs.support.arrays import Floats
from dp_planners.operators import primitives
from dp_planners.operators.interrupts import holding_ctrl_c

_FunctionCache: Any = caching.FunctionCache


def _options(function: Callable[..., object]) -> Any:
    # Reordering a plain sum is safe for our bounds, which hold for any order.
    liberties = False if function in primitives.AS_WRITTEN else {"reassoc", "contract"}
    return {"fastmath": liberties, "error_model": "numpy"}


@cache
def _register(function: Callable[..., object]) -> None:
    extending.register_jitable(forceinline=True, **_options(function))(function)


def compile_kernel(function: Callable[..., object]) -> object:
    for each in primitives.HELPERS:
        _register(each)
    kernel = numba.njit(function, nogil=True, **_options(function))
    # Raised if neither the package nor the home folder can be written to.
    with suppress(RuntimeError):
        kernel._cache = _Cache(function)
    kernel.compile = holding_ctrl_c()(kernel.compile)
    return kernel


class _Cache(_FunctionCache):  # type: ignore[misc]
    """Numba's own notices changes to a kernel's file alone, and dies on a full disk."""

    def _index_key(self, *arguments: object) -> object:
        in_scope = {id(each) for each in self._py_func.__globals__.values()}
        helpers = (inspect.getfile(each) for each in primitives.HELPERS if id(each) in in_scope)
        sources = sorted({__file__, primitives.__file__, *helpers})
        digest = hashlib.sha256(b"".join(Path(each).read_bytes() for each in sources))
        return super()._index_key(*arguments), digest.hexdigest()

    def save_overload(self, *arguments: object) -> None:
        with suppress(OSError):
            super().save_overload(*arguments)


@extending.intrinsic
def _prefetch_instruction(_: object, array: Any, index: object) -> object:
    def generate(context: Any, builder: Any, _: object, arguments: list[object]) -> None:
        data = context.make_array(array)(context, builder, arguments[0]).data
        address = builder.bitcast(builder.gep(data, arguments[1:]), ir.IntType(8).as_pointer())
        # For reading, into every level of the data cache.
        operands = [address, *map(ir.IntType(32), (0, 3, 1))]
        kind = ir.FunctionType(ir.VoidType(), [operand.type for operand in operands])
        builder.call(builder.module.declare_intrinsic("llvm.prefetch.p0", (), kind), operands)

    return numba.types.void(array, numba.types.intp), generate


def _dot_by_loop(x: Floats, y: Floats) -> float:
    total = 0.0
    for place in range(len(x)):
        total += x[place] * y[place]
    return total


extending.overload(primitives.dot, _options(primitives.dot) | {"forceinline": True}, strict=False)(
    lambda x, y: _dot_by_loop
)
extending.overload(primitives.prefetch)(
    lambda array, index: lambda array, index: _prefetch_instruction(array, index)  # type: ignore[call-arg]
)

"""Vectors that stay on the GPU, and the memory that one solve holds there."""

from collections import defaultdict
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dp_envs.support.arrays import Floats
from dp_planners.devices.cuda import kernels
from dp_planners.devices.cuda.availability import is_simulated
from dp_planners.devices.cuda.kernels import DeviceArray, cuda
from dp_planners.errors import DeviceError
from dp_planners.operators.vectors import IN_NUMPY

SIMULATED_THREADS = 1
"""The simulator is slow with more, because each is a Python thread."""
_BLOCKS_PER_MULTIPROCESSOR = 8


class Workspace:
    def __init__(self) -> None:
        if is_simulated():
            self.threads, self._blocks = SIMULATED_THREADS, 2
        else:
            multiprocessors = cuda.get_current_device().MULTIPROCESSOR_COUNT
            self.threads = kernels.MOST_THREADS
            # Numba warns of any launch with fewer than 128 blocks.
            self._blocks = max(128, _BLOCKS_PER_MULTIPROCESSOR * multiprocessors)
        self._summary = self.upload(np.full((2, kernels.SUMMARY_FIELDS), -np.inf))
        self._turn = 0
        # Allocating waits for the whole device, so used vectors are kept for the next sweep.
        self._spare: dict[tuple[int, type], list[DeviceArray]] = defaultdict(list)

    def require(self, n_bytes: int) -> None:
        free = cuda.current_context().get_memory_info().free
        if n_bytes > free:
            raise DeviceError(
                f"too little device memory: this model needs {n_bytes / 1e9:.3g} GB on the GPU, "
                f"and {free / 1e9:.3g} GB are free"
            )

    def upload(self, array: NDArray[np.number]) -> DeviceArray:
        self.require(array.nbytes)
        return cuda.to_device(np.ascontiguousarray(array))

    def vector(self, length: int, dtype: type = np.float64) -> "Vector":
        spare = self._spare[length, dtype]
        if not spare:
            self.require(length * np.dtype(dtype).itemsize)
        return Vector(self, spare.pop() if spare else cuda.device_array(length, dtype), spare)

    def holding(self, values: "Vector | Floats") -> "Vector":
        if isinstance(values, Vector):
            return values
        values, vector = np.array(values, float), self.vector(len(values))
        vector.array.copy_to_device(values)
        vector.extremes = IN_NUMPY.extremes(values)
        return vector

    def count_differences(self, first: "Vector", second: "Vector") -> int:
        count = self.upload(np.zeros(1, np.int64))
        self.launch(kernels.count_differences, first.array, second.array, count)
        return int(count.copy_to_host()[0])

    def launch(self, kernel: Any, *arguments: object) -> None:
        kernel[self._blocks, self.threads](*arguments)

    def summarise(self, kernel: Any, *arguments: object) -> list[float]:
        """Launch a kernel that fills the summary, and fetch its few numbers."""
        self._turn = 1 - self._turn
        self.launch(kernel, *arguments, self._summary, self._turn)
        return self._summary.copy_to_host()[self._turn].tolist()


class Vector:
    """An immutable vector with the arithmetic that synchronous planners use."""

    # Makes NumPy's scalars defer to the operators below.
    __array_ufunc__ = None

    def __init__(self, workspace: Workspace, array: DeviceArray, spare: list[DeviceArray]) -> None:
        self._workspace, self.array, self._spare = workspace, array, spare
        self.extremes = (np.nan, np.nan)

    def __del__(self) -> None:
        self._spare.append(self.array)

    @cached_property
    def on_host(self) -> Floats:
        return self.array.copy_to_host()

    @property
    def shape(self) -> tuple[int]:
        return (len(self),)

    def __len__(self) -> int:
        return len(self.array)

    def __add__(self, other: "Vector | float") -> "Vector":
        return self._combined(1.0, other, 1.0)

    def __sub__(self, other: "Vector | float") -> "Vector":
        return self._combined(1.0, other, -1.0)

    def __mul__(self, scale: float) -> "Vector":
        return self._combined(float(scale), 0.0, 0.0)

    __radd__ = __add__
    __rmul__ = __mul__

    def _combined(self, scale: float, other: "Vector | float", sign: float) -> "Vector":
        result = self._workspace.vector(len(self))
        if isinstance(other, Vector):
            terms = other.array, sign, 0.0
        else:
            terms = self.array, 0.0, sign * float(other)
        below, above, *_ = self._workspace.summarise(
            kernels.combine, self.array, scale, *terms, result.array
        )
        result.extremes = -below, above
        return result

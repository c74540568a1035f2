"""One solve's use of the GPU."""

from functools import cached_property
from typing import Any

import numpy as np

from dp_envs.support.arrays import Floats, extremes
from dp_planners.bellman.cuda.memory import Vector, Workspace
from dp_planners.bellman.cuda.operator import CudaBellman
from dp_planners.bellman.device import Device
from dp_planners.bellman.operator import Bellman


class CudaDevice(Device):
    on_cpu = False

    def place(self, bellman: Bellman) -> Bellman:
        if bellman not in self._placed:
            self._placed[bellman] = CudaBellman.of(bellman, self._workspace)
        return self._placed[bellman]

    def own(self, values: Any) -> Any:
        if isinstance(values, Vector):
            return values
        values = np.array(values, float)
        vector = self._workspace.vector(len(values))
        vector.array.copy_to_device(values)
        vector.extremes = extremes(values)
        return vector

    def fetch(self, values: Any) -> Floats:
        return values.array.copy_to_host()

    def close(self) -> None:
        vars(self).clear()

    def __reduce__(self) -> tuple[Any, ...]:
        """A stored solution has all that it needs on the CPU."""
        return Device, ()

    @cached_property
    def _workspace(self) -> Workspace:
        return Workspace()

    @cached_property
    def _placed(self) -> dict[Bellman, CudaBellman]:
        return {}

"""Where a solve computes. This is the CPU; `cuda.device` is the GPU."""

from typing import Any

import numpy as np

from dp_envs.support.arrays import Floats
from dp_planners.bellman.operator import Bellman


class Device:
    on_cpu = True

    def place(self, bellman: Bellman) -> Bellman:
        """The same operator, computing here."""
        return bellman

    def own(self, values: Any) -> Floats:
        """The values on this device, where no planner can change them."""
        return np.array(values, float)

    def fetch(self, values: Floats) -> Floats:
        """Values of this device as a NumPy array."""
        return values

    def close(self) -> None:
        """Free what the solve held."""

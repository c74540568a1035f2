"""The CPU, whose vectors are NumPy's. Other devices override it."""

import numpy as np

from dp_envs.support.arrays import Floats
from dp_planners.operators.bellman import Bellman
from dp_planners.operators.operator import Operator
from dp_planners.operators.stage import Stage, Ties, step_back
from dp_planners.operators.vectors import Reductions


class Device(Reductions):
    """One solve's use of a device.

    Args:
        beyond_backups: The part of the solve that needs more than an `Operator`, if any does.
            A device that offers no more refuses it by this name.
    """

    whereabouts = ""
    """What `Solution.method` ends with."""

    def __init__(self, beyond_backups: str | None = None) -> None:
        pass

    def place(self, bellman: Bellman) -> Operator:
        """The same operator, computing here."""
        return bellman

    def step_back(self, bellman: Bellman, later: Stage, ties: Ties, out: Stage) -> None:
        """Fill `out` with the stage of backward induction before `later`. Both are NumPy's."""
        step_back(bellman, later, ties, out)

    def own(self, values: Floats) -> Floats:
        """The values on this device, where no planner can change them."""
        return np.array(values, float)

    def fetch(self, values: Floats) -> Floats:
        """Values of this device as a NumPy array."""
        return values

    def close(self) -> None:
        """Free what the solve held."""

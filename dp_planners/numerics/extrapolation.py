"""Anderson's extrapolation: jump ahead when successive steps repeat themselves, only smaller."""

import numpy as np

from dp_envs.support.arrays import Floats
from dp_planners.numerics import tuning
from dp_planners.operators.operator import Operator


class Extrapolator:
    """Remembers the last steps of one iteration, and finds the mix of them that moves least.

    It jumps if the mix moves `least_gain` times less than the last step did. A `cautious` one
    wants that for most states, and not just for those that move most. The caller
    makes `window` sweeps between tries.
    """

    def __init__(
        self,
        n_states: int,
        *,
        window: int = 1,
        memory: int = 4,
        least_gain: float = 2.0,
        ignore_offset: bool = False,
        cautious: bool = False,
    ) -> None:
        self._least_gain, self._ignore_offset, self._cautious = least_gain, ignore_offset, cautious
        self._results, self._steps = np.empty((2, memory, n_states))
        self._products = np.empty((memory, memory))
        self.window, self._taken = window, 0

    @classmethod
    def of_sweeps(cls, operator: Operator) -> "Extrapolator":
        """A try costs about 20 entries a state, so it is made more often where rows are long."""
        n_states, shifts = operator.n_states, not operator.facts.can_end
        row = operator.facts.n_entries / operator.n_pairs
        if row >= tuning.LONG_ROW:
            return cls(n_states, memory=8, least_gain=1, ignore_offset=shifts)
        window = 8 if row * n_states < 4 * tuning.ENTRIES_PER_CALL else 4
        return cls(n_states, window=window, ignore_offset=shifts)

    def forget(self) -> None:
        """Start afresh, because the iteration has changed."""
        self._taken = 0

    def jump(self, before: Floats, after: Floats) -> Floats | None:
        """Values nearer to the limit than `after`, if the steps so far point to any."""
        newest = self._taken % len(self._steps)
        self._taken += 1
        count = min(self._taken, len(self._steps))
        steps, products = self._steps[:count], self._products[:count, :count]
        self._results[newest] = after
        step = np.subtract(after, before, out=steps[newest])
        if self._ignore_offset:
            step -= step.sum() / len(step)
        # Not by BLAS, whose idle threads would spin on the cores that the next sweep needs.
        products[newest] = products[:, newest] = np.einsum("ij,j", steps, step)
        size = products.item(newest, newest)
        products[newest, newest] *= 1 + 1e-13
        if count < 2 or not 0 < size < np.inf:
            return None
        try:
            mix = np.linalg.solve(products, np.ones(count))
        except np.linalg.LinAlgError:
            return None
        # The best mix, once it sums to 1, has a squared length of 1 / total.
        total = float(mix.sum())
        if not self._least_gain**2 < total * size < np.inf:
            return None
        mix /= total
        # Steps that do not shrink at all point infinitely far.
        if not np.abs(mix).max() < tuning.LONGEST_JUMP_IN_STEPS:
            return None
        if self._cautious:
            remaining = np.abs(np.einsum("i,ij", mix, steps))
            helped = np.count_nonzero(remaining * self._least_gain < np.abs(step))
            if helped < tuning.LEAST_SHARE_HELPED * np.count_nonzero(step):
                return None
        return np.einsum("i,ij", mix, self._results[:count])

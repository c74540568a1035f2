"""Anderson's extrapolation: jump ahead when successive steps repeat themselves, only smaller."""

import numpy as np

from dp_envs.support.arrays import Floats

_LEAST_SHARE_HELPED = 0.7
_LONGEST_JUMP_IN_STEPS = 1e5


class Extrapolator:
    """Remembers the last steps of one iteration, and finds the mix of them that moves least.

    It jumps if the mix moves `least_gain` times less than the last step did. A `cautious` one
    wants that for most states, and not just for those that move most. With no memory it
    never jumps.
    """

    def __init__(
        self,
        n_states: int,
        *,
        memory: int = 4,
        least_gain: float = 2.0,
        ignore_offset: bool = False,
        cautious: bool = False,
    ) -> None:
        self._least_gain, self._ignore_offset, self._cautious = least_gain, ignore_offset, cautious
        self._results, self._steps = np.empty((2, memory, n_states))
        self._products = np.empty((memory, memory))
        self._taken = 0

    def forget(self) -> None:
        """Start afresh, because the iteration has changed."""
        self._taken = 0

    def jump(self, before: Floats, after: Floats) -> Floats | None:
        """Values nearer to the limit than `after`, if the steps so far point to any."""
        if not len(self._steps):
            return None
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
        if not np.abs(mix).max() < _LONGEST_JUMP_IN_STEPS:
            return None
        if self._cautious:
            remaining = np.abs(np.einsum("i,ij", mix, steps))
            helped = np.count_nonzero(remaining * self._least_gain < np.abs(step))
            if helped < _LEAST_SHARE_HELPED * np.count_nonzero(step):
                return None
        return np.einsum("i,ij", mix, self._results[:count])

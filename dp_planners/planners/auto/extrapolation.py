"""Anderson's extrapolation: jump ahead when successive steps repeat themselves, only smaller."""

from collections import deque

import numpy as np

from dp_envs.arrays import Floats

_MEMORY = 4
_LEAST_GAIN = 2.0


class Extrapolator:
    """Remembers the last steps of one iteration, and finds the mix of them that moves least."""

    def __init__(self, *, ignore_offset: bool = False) -> None:
        self._ignore_offset = ignore_offset
        self._results: deque[Floats] = deque(maxlen=_MEMORY)
        self._steps: deque[Floats] = deque(maxlen=_MEMORY)
        self._products = np.zeros((0, 0))

    def jump(self, before: Floats, after: Floats) -> Floats | None:
        """Values nearer to the limit than `after`, if the steps so far point to any."""
        step = after - before
        if self._ignore_offset:
            step -= step.mean()
        self._results.append(after)
        self._steps.append(step)
        count = len(self._steps)
        products = np.empty((count, count))
        products[-1] = products[:, -1] = [np.einsum("i,i", step, each) for each in self._steps]
        if count > 1:
            products[:-1, :-1] = self._products[1 - count :, 1 - count :]
        self._products = products
        if count < 2 or not (np.isfinite(products).all() and products.diagonal().all()):
            return None
        mix = np.linalg.solve(products + np.diag(1e-13 * products.diagonal()), np.ones(count))
        mix /= mix.sum()
        if not mix @ products @ mix * _LEAST_GAIN**2 < products[-1, -1]:
            return None
        jumped = after * mix[-1]
        for share, result in zip(mix[:-1], self._results, strict=False):
            jumped += share * result
        return jumped

"""Components that change independently: a Kronecker product, applied one factor at a time."""

import math

import numpy as np

from dp_envs.model.validation import row_precision
from dp_envs.support.arrays import Floats
from dp_envs.support.memory import blocks
from dp_planners.operators.storage import Storage

_MOST_PRODUCTS_AT_ONCE = 10**10


class Factored(Storage):
    """It has a row for each post-decision state."""

    def __init__(self, factors: list[Floats]) -> None:
        n_rows, n_states = map(math.prod, zip(*(each.shape for each in factors), strict=True))
        longest_rows = [int(np.count_nonzero(each, axis=1).max()) for each in factors]
        # Matrix products run about ten times as fast as numbers are read.
        n_entries = n_states * sum(map(len, factors)) // 10
        super().__init__((n_rows, n_states), n_entries, sum(map(row_precision, longest_rows)))
        self._factors = factors

    def expect(self, values: Floats) -> Floats:
        for factor in self._factors:
            # Takes the expectation over the first axis, and moves that axis to the end.
            values = _product(values.reshape(factor.shape[1], -1).T, factor.T)
        return values.ravel()

    def carry(self, weights: Floats) -> Floats:
        for factor in self._factors:
            weights = _product(weights.reshape(len(factor), -1).T, factor)
        return weights.ravel()


def _product(left: Floats, right: Floats) -> Floats:
    """In parts if it is long, because Ctrl-C waits for each call of BLAS."""
    if len(left) * right.size <= _MOST_PRODUCTS_AT_ONCE:
        return left.dot(right)
    parts = blocks(len(left), right.size, _MOST_PRODUCTS_AT_ONCE)
    return np.concatenate([left[rows] @ right for rows in parts])

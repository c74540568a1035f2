"""Components that change independently: a Kronecker product, applied one factor at a time."""

import math

import numpy as np

from dp_envs.model.validation import row_precision
from dp_envs.support.arrays import Floats
from dp_planners.operators.storage import Storage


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
            values = values.reshape(factor.shape[1], -1).T.dot(factor.T)
        return values.ravel()

    def carry(self, weights: Floats) -> Floats:
        for factor in self._factors:
            weights = weights.reshape(len(factor), -1).T.dot(factor)
        return weights.ravel()

"""The operator of a decision followed by independent factors: one small product for each."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import scipy

from dp_envs.model.validation import row_precision
from dp_envs.support.arrays import Floats, Ints, run_lengths
from dp_planners.bellman.listed import DenseBellman
from dp_planners.bellman.operator import Backup, Bellman, Matrix

_MOST_ENTRIES_TO_PREFER_LISTING = 5_000_000
_MOST_ENTRIES_TO_LIST_FOR_ACCURACY = 30_000_000
_MOST_ENTRIES_TO_LIST = 200_000_000


@dataclass(frozen=True, eq=False, kw_only=True)
class FactoredBellman(Bellman):
    factors: tuple[Floats, ...]
    post_states: Ints | Matrix
    """Each pair's post-decision state, or a matrix of lotteries over them."""

    def expect(self, values: Floats) -> Floats:
        for factor in self.factors:
            # Takes the expectation over the first axis, and moves that axis to the end.
            values = values.reshape(factor.shape[1], -1).T.dot(factor.T)
        if isinstance(self.post_states, np.ndarray):
            return values.take(self.post_states)
        return self.post_states @ values.ravel()

    def carry(self, weights: Floats) -> Floats:
        weights = weights @ self._lotteries
        for factor in self.factors:
            weights = weights.reshape(len(factor), -1).T.dot(factor)
        return weights.ravel()

    def matrix(self) -> Matrix:
        return self.listed.matrix()

    @property
    def n_entries(self) -> int:
        # Matrix products run about ten times as fast as numbers are read.
        return 4 * self.n_pairs + self.n_states * sum(map(len, self.factors)) // 10

    @property
    def prefers_in_place(self) -> bool:
        return self.n_pairs * self.n_states <= _MOST_ENTRIES_TO_PREFER_LISTING

    @property
    def can_be_listed(self) -> bool:
        return self.n_pairs * self.n_states <= _MOST_ENTRIES_TO_LIST

    def sweep(self, values: Floats, order: Ints | None = None) -> Backup:
        return self.listed.sweep(values, order)

    def sweep_q(self, q: Floats, order: Ints | None = None, policy: Floats | None = None) -> Floats:
        return self.listed.sweep_q(q, order, policy)

    @cached_property
    def listed(self) -> DenseBellman:
        """The same operator with its joint table written out."""
        if not self.can_be_listed:
            raise ValueError(
                f"this needs the model's joint table, of {self.n_pairs * self.n_states:,} entries, "
                f"and the limit is {_MOST_ENTRIES_TO_LIST:,}. The planner 'auto' works on the "
                "factors alone, at a gamma below 1 or with a horizon"
            )
        lotteries = self._lotteries
        used = np.unique(lotteries.indices)
        joint = np.ones((len(used), 1))
        levels = np.unravel_index(used, [len(factor) for factor in self.factors])
        for factor, level in zip(self.factors, levels, strict=True):
            joint = (joint[:, :, None] * factor[level, None, :]).reshape(len(used), -1)
        table = lotteries[:, used] @ joint
        return DenseBellman(
            first_pair=self.first_pair,
            rewards=self.rewards,
            gamma=self.gamma,
            exits=None,
            precision=self.precision + row_precision(int(np.count_nonzero(table, axis=1).max())),
            cancelled=self.cancelled,
            table=table,
        )

    def advantages(self, values: Floats) -> tuple[Floats, Floats]:
        affordable = self.n_pairs * self.n_states <= _MOST_ENTRIES_TO_LIST_FOR_ACCURACY
        return self.listed.advantages(values) if affordable else super().advantages(values)

    def _drift(self, values: Floats) -> tuple[Floats, float]:
        above_lowest = values - values.min()
        return self.expect(above_lowest) - self.spread(above_lowest), 2 * above_lowest.max()

    @cached_property
    def _lotteries(self) -> Matrix:
        if not isinstance(self.post_states, np.ndarray):
            return self.post_states
        arrays = np.ones(self.n_pairs), self.post_states, np.arange(self.n_pairs + 1)
        return scipy.sparse.csr_array(arrays, (self.n_pairs, math.prod(map(len, self.factors))))

    def _taken(self, pairs: Ints) -> dict[str, Any]:
        return {"post_states": self.post_states[pairs]}

    def _mixed(self, mixture: Matrix) -> tuple[dict[str, Any], int]:
        lotteries = mixture @ self._lotteries
        return {"post_states": lotteries}, int(run_lengths(lotteries.indptr).max())

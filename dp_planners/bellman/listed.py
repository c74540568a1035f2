"""Operators whose rows are listed in memory, sparse or dense, and so run on the kernels."""

from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import cycle
from typing import Any

import numpy as np
import scipy

from dp_envs.support.arrays import Floats, Ints, largest_magnitude, run_lengths, take_runs
from dp_envs.support.threads import in_parallel
from dp_planners.bellman import kernels
from dp_planners.bellman.jit import compiled, kernel_for, unsigned, worth_compiling
from dp_planners.bellman.operator import Backup, Bellman, Matrix

# Skipping a pair pays once its row takes longer to read than its ceiling does.
_LEAST_ROW_WORTH_SKIPPING = 8
_LEAST_ENTRIES_WORTH_SKIPPING = 50_000
_ENTRIES_THAT_NEED_COMPILING = 300_000


@dataclass(frozen=True, eq=False, kw_only=True)
class ListedBellman(Bellman):
    @property
    @abstractmethod
    def row_arrays(self) -> tuple[Ints, Ints | None, Floats]:
        """The kernels' `starts`, `columns` and `weights`."""

    @property
    @abstractmethod
    def _interpreted_steps(self) -> int:
        """The Python steps that a kernel takes over every row."""

    def backup(self, values: Floats) -> Backup:
        if not worth_compiling(self._seconds_in_numpy):
            return super().backup(values)
        new_values = np.empty(len(values))
        if self._skips_pairs and not values.any():
            return self._backup_of(self.rewards, self._ceilings.best_at_zero, values)
        if self._skips_pairs:
            pairs, *limits = self._ceilings.advance(self, values)
            task = partial(self._backup_kernel, values, new_values, unsigned(pairs), *limits)
        elif self.is_chain:
            pairs = self.first_pair[:-1]
            task = partial(self._backup_kernel, values, new_values, next(self._backwards))
        else:
            pairs = np.empty(len(values), np.int32)
            task = partial(self._backup_kernel, values, new_values, pairs)
        lows, highs = zip(*in_parallel(task, len(values), self.n_entries), strict=True)
        return Backup(new_values, pairs, min(lows), max(highs))

    def sweep(self, values: Floats, order: Ints | None = None) -> Backup:
        values = values.copy()
        if order is None and self._skips_pairs:
            pairs, *limits = self._sweep_ceilings.advance(self, values)
            skipping: Any = kernel_for(kernels.sweep_contenders, self._interpreted_steps / 2)
            changes = skipping(*self._kernel_arguments, values, unsigned(pairs), *limits)
            return Backup(values, pairs, *changes)
        pairs = self.first_pair[:-1].copy()
        kernel = kernel_for(kernels.sweep, self._interpreted_steps)
        changes = kernel(*self._kernel_arguments, values, unsigned(pairs), self._order(order))
        return Backup(values, pairs, *changes)

    def sweep_q(self, q: Floats, order: Ints | None = None, policy: Floats | None = None) -> Floats:
        q, values = q.copy(), self.best(q) if policy is None else self.mean(q, policy)
        kernel = kernel_for(kernels.sweep_q, self._interpreted_steps + 4 * self.n_pairs)
        kernel(*self._kernel_arguments, values, self._order(order), q, policy)
        return q

    def _order(self, order: Ints | None) -> Ints:
        return unsigned(self._one_pair_each[:-1] if order is None else order)

    @cached_property
    def _seconds_in_numpy(self) -> float:
        large = self.n_entries > _ENTRIES_THAT_NEED_COMPILING
        return np.inf if large else 1e-5 + 1e-8 * self.n_pairs

    @cached_property
    def _skips_pairs(self) -> bool:
        least = max(_LEAST_ROW_WORTH_SKIPPING * self.n_pairs, _LEAST_ENTRIES_WORTH_SKIPPING)
        return not self.is_chain and self.n_entries >= least

    @cached_property
    def _backwards(self) -> Iterator[bool]:
        """Going to and fro, each sweep starts on the rows that the last one left in the cache."""
        return cycle((False, self.n_entries >= _LEAST_ROW_WORTH_SKIPPING * self.n_pairs))

    @cached_property
    def _backup_kernel(self) -> Any:
        if self.is_chain:
            return partial(compiled(kernels.back_up_chain), *self._kernel_arguments[1:])
        kernel = kernels.back_up_contenders if self._skips_pairs else kernels.back_up
        return partial(compiled(kernel), *self._kernel_arguments)

    @cached_property
    def _kernel_arguments(self) -> tuple[Ints, Ints, Ints | None, Floats, Floats, float]:
        return unsigned(self.first_pair), *self.row_arrays, self.rewards, self.gamma

    @cached_property
    def _ceilings(self) -> "_Ceilings":
        return _Ceilings(self)

    @cached_property
    def _sweep_ceilings(self) -> "_Ceilings":
        """Kept apart, because the error bound rests on the others."""
        return _Ceilings(self)


class _Ceilings:
    """Upper limits on Q values, carried from one backup to the next (Hastings' test).

    When no value rises by more than d, no Q value rises by more than gamma * d. The limits
    start from values of zero, at which the Q values are the rewards.
    """

    def __init__(self, bellman: Bellman) -> None:
        self._limits, self._rise = bellman.rewards.copy(), 0.0
        self._values, self._size = np.zeros(bellman.n_states), 0.0
        self._pairs = self.best_at_zero = bellman.best_pairs(bellman.rewards).astype(np.int32)

    def advance(self, bellman: Bellman, values: Floats) -> tuple[Ints, Floats, float]:
        highest = float((values - self._values).max())
        size = largest_magnitude(values)
        margin = size + self._size + abs(self._rise)
        self._rise += bellman.gamma * (highest if bellman.exits is None else max(highest, 0.0))
        self._rise += bellman.rounding(margin, margin)
        self._values, self._size, self._pairs = values.copy(), size, self._pairs.copy()
        return self._pairs, self._limits, self._rise


@dataclass(frozen=True, eq=False, kw_only=True)
class SparseBellman(ListedBellman):
    starts: Ints
    columns: Ints
    weights: Floats

    @staticmethod
    def fields_of(matrix: Matrix) -> dict[str, Any]:
        return {
            "starts": matrix.indptr.astype(np.int32, copy=False),
            "columns": matrix.indices.astype(np.int32, copy=False),
            "weights": matrix.data,
        }

    @classmethod
    def of(cls, matrix: Matrix, **fields: Any) -> "SparseBellman":
        return cls(**cls.fields_of(matrix), **fields)

    def expect(self, values: Floats) -> Floats:
        return self._stored @ values

    def carry(self, weights: Floats) -> Floats:
        return self._transposed @ weights

    def matrix(self) -> Matrix:
        if self.weights.all():
            return self._stored
        matrix = self._stored.copy()
        matrix.eliminate_zeros()
        return matrix

    @property
    def n_entries(self) -> int:
        return len(self.weights)

    @property
    def row_arrays(self) -> tuple[Ints, Ints, Floats]:
        return unsigned(self.starts), unsigned(self.columns), self.weights

    @property
    def _interpreted_steps(self) -> int:
        return self.n_entries + 2 * self.n_pairs

    def _taken(self, pairs: Ints) -> dict[str, Any]:
        if not worth_compiling(self._seconds_in_numpy):
            starts, entries = take_runs(self.starts, pairs)
            columns, weights = self.columns[entries], self.weights[entries]
        else:
            starts = np.zeros(len(pairs) + 1, np.int32)
            compiled(kernels.count_entries)(self.row_arrays[0], unsigned(pairs), unsigned(starts))
            columns, weights = np.empty(starts[-1], np.int32), np.empty(starts[-1])
            targets = unsigned(pairs), unsigned(starts), unsigned(columns), weights
            task = partial(compiled(kernels.copy_rows), *self.row_arrays, *targets)
            in_parallel(task, len(pairs), len(weights))
        return {"starts": starts, "columns": columns, "weights": weights}

    def _mixed(self, mixture: Matrix) -> tuple[dict[str, Any], int]:
        matrix = mixture @ self._stored
        return self.fields_of(matrix), int(run_lengths(matrix.indptr).max())

    @cached_property
    def _stored(self) -> Matrix:
        shape = (self.n_pairs, self.n_states)
        return scipy.sparse.csr_array((self.weights, self.columns, self.starts), shape)

    @cached_property
    def _transposed(self) -> Matrix:
        return self._stored.T


@dataclass(frozen=True, eq=False, kw_only=True)
class DenseBellman(ListedBellman):
    table: Floats
    rows: Ints | None = None
    """Each pair's row of `table`, unless they are in order. A policy then copies no rows."""

    def expect(self, values: Floats) -> Floats:
        return self.array.dot(values)

    def carry(self, weights: Floats) -> Floats:
        return weights.dot(self.array)

    def backup(self, values: Floats) -> Backup:
        if self.n_entries < _LEAST_ENTRIES_WORTH_SKIPPING:
            return Bellman.backup(self, values)
        return super().backup(values)

    def matrix(self) -> Matrix:
        return scipy.sparse.csr_array(self.array)

    @cached_property
    def array(self) -> Floats:
        return self.table if self.rows is None else self.table.take(self.rows, axis=0)

    @property
    def n_entries(self) -> int:
        return self.n_pairs * self.n_states

    @property
    def row_arrays(self) -> tuple[Ints, None, Floats]:
        rows = np.arange(self.n_pairs) if self.rows is None else self.rows
        return rows.astype(np.int64) * self.n_states, None, self.table.ravel()

    @property
    def _interpreted_steps(self) -> int:
        return 4 * self.n_pairs

    def _taken(self, pairs: Ints) -> dict[str, Any]:
        return {"rows": pairs if self.rows is None else self.rows[pairs]}

    def _mixed(self, mixture: Matrix) -> tuple[dict[str, Any], int]:
        table = mixture @ self.array
        return {"table": table, "rows": None}, int(np.count_nonzero(table, axis=1).max())

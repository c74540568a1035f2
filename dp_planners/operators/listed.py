"""Storages whose rows are listed in memory, sparse or dense."""

from functools import cached_property, partial

import numpy as np
import scipy

from dp_envs.model.validation import row_precision
from dp_envs.support.arrays import ROUNDOFF, Floats, Ints, offsets, run_lengths, take_runs
from dp_envs.support.threads import in_parallel
from dp_planners.operators import kernels
from dp_planners.operators.jit import compiled, unsigned
from dp_planners.operators.pairs import Pairs
from dp_planners.operators.storage import Entries, Matrix, Storage, Sweeper, mixing_precision
from dp_planners.operators.sweeper import KernelSweeper, beats_numpy


class Sparse(Storage):
    def __init__(
        self, starts: Ints, columns: Ints, weights: Floats, n_states: int, precision: float
    ) -> None:
        super().__init__((len(starts) - 1, n_states), len(weights), precision)
        self._entries = Entries(unsigned(starts), unsigned(columns), weights)

    @classmethod
    def of(cls, matrix: Matrix, precision: float) -> "Sparse":
        return cls(matrix.indptr, matrix.indices, matrix.data, matrix.shape[1], precision)

    def expect(self, values: Floats) -> Floats:
        return self._matrix @ values

    def carry(self, weights: Floats) -> Floats:
        return self._matrix.T @ weights

    def take(self, rows: Ints) -> Storage:
        old = self._entries
        if not beats_numpy(self):
            starts, entries = take_runs(old.starts.view(np.int32), rows)
            columns, weights = old.columns[entries], old.weights[entries]
        else:
            starts = np.zeros(len(rows) + 1, np.uint32)
            compiled(kernels.count_entries)(old.starts, unsigned(rows), starts)
            columns, weights = np.empty(starts[-1], np.uint32), np.empty(starts[-1])
            task = partial(compiled(kernels.copy_rows), *old, unsigned(rows))
            in_parallel(partial(task, starts, columns, weights), len(rows), len(weights))
        return Sparse(starts, columns, weights, self.shape[1], self.precision)

    def mix(self, mixture: Matrix) -> Storage:
        matrix = mixture @ self._matrix
        summing = int(run_lengths(matrix.indptr).max()) * ROUNDOFF
        return Sparse.of(matrix, self.precision + mixing_precision(mixture) + summing)

    def entries(self) -> Entries:
        return self._entries

    def sweeper(self, pairs: Pairs, rewards: Floats, gamma: float, can_end: bool) -> Sweeper:
        return KernelSweeper(self, self._entries, pairs, rewards, gamma, can_end)

    @cached_property
    def _matrix(self) -> Matrix:
        return as_matrix(self._entries, self.shape[1])


class Dense(Storage):
    """`rows` picks from the table, so that a policy copies none of it."""

    def __init__(self, table: Floats, precision: float, rows: Ints | None = None) -> None:
        shape = len(table if rows is None else rows), table.shape[1]
        super().__init__(shape, shape[0] * shape[1], precision)
        self._table, self._rows = table, rows

    @classmethod
    def of(cls, table: Floats, precision: float) -> "Dense":
        """From a table whose entries were worked out with this relative error."""
        return cls(table, precision + row_precision(int(np.count_nonzero(table, axis=1).max())))

    def expect(self, values: Floats) -> Floats:
        return self.array.dot(values)

    def carry(self, weights: Floats) -> Floats:
        return weights.dot(self.array)

    def take(self, rows: Ints) -> Storage:
        return Dense(self._table, self.precision, rows if self._rows is None else self._rows[rows])

    def mix(self, mixture: Matrix) -> Storage:
        return Dense.of(mixture @ self.array, self.precision + mixing_precision(mixture))

    @cached_property
    def array(self) -> Floats:
        return self._table if self._rows is None else self._table.take(self._rows, axis=0)

    def entries(self) -> Entries:
        possible = self.array != 0
        columns = np.broadcast_to(np.arange(self.shape[1], dtype=np.uint32), self.shape)[possible]
        return Entries(unsigned(offsets(possible.sum(axis=1))), columns, self.array[possible])

    def sweeper(self, pairs: Pairs, rewards: Floats, gamma: float, can_end: bool) -> Sweeper:
        rows = np.arange(self.shape[0]) if self._rows is None else self._rows.astype(np.int64)
        arrays = rows * self.shape[1], None, self._table.ravel()
        return KernelSweeper(self, arrays, pairs, rewards, gamma, can_end)


def as_matrix(entries: Entries, n_states: int) -> Matrix:
    """A view of the same arrays."""
    arrays = entries.weights, entries.columns.view(np.int32), entries.starts.view(np.int32)
    return scipy.sparse.csr_array(arrays, (len(entries.starts) - 1, n_states))

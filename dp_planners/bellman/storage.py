"""Chooses the operator for a model's storage."""

from typing import Any

import numpy as np

from dp_envs import MDP
from dp_envs.model.dense import DenseRows
from dp_envs.model.factored import FactoredRows
from dp_envs.model.rows import pick
from dp_envs.model.sparse import SparseRows
from dp_envs.model.validation import row_precision
from dp_envs.support.arrays import run_lengths, sums_by
from dp_planners.bellman.factored import FactoredBellman
from dp_planners.bellman.listed import DenseBellman, SparseBellman
from dp_planners.bellman.operator import Bellman

# Up to here a dense product takes less time than calling a sparse one.
_MOST_CELLS_TO_FILL = 30_000


def bellman_of(mdp: MDP, gamma: float) -> Bellman:
    """The operator of a model's legal pairs. It shares the model's arrays."""
    rows, legal = mdp.table.rows, slice(len(mdp.table.actions))
    fields: dict[str, Any] = {
        "first_pair": mdp.table.first_pair,
        "rewards": rows.rewards[legal],
        "cancelled": pick(rows.cancelled, legal),
        "gamma": gamma,
        "exits": None,
    }
    if isinstance(rows, DenseRows):
        precision = row_precision(mdp.n_states)
        return DenseBellman(table=rows.probabilities[legal], precision=precision, **fields)
    if isinstance(rows, FactoredRows):
        factors = tuple(factor.transitions for factor in rows.factors)
        precision = sum(
            row_precision(int(np.count_nonzero(factor, axis=1).max())) for factor in factors
        )
        return FactoredBellman(
            factors=factors, post_states=rows.post_states[legal], precision=precision, **fields
        )
    assert isinstance(rows, SparseRows)
    return _sparse_bellman(rows, legal.stop, fields)


def _sparse_bellman(rows: SparseRows, n_pairs: int, fields: dict[str, Any]) -> Bellman:
    starts = rows.starts[: n_pairs + 1]
    entries, lengths = slice(starts[-1]), run_lengths(starts)
    columns, weights = rows.next_states[entries], rows.probabilities[entries]
    fields["precision"] = row_precision(int(lengths.max()))
    if rows.terminated is not None and len(ending := rows.terminated[entries].nonzero()[0]):
        ending_pairs = starts.searchsorted(ending.astype(np.int32), "right") - 1
        fields["exits"] = sums_by(ending_pairs, weights[ending], n_pairs)
        weights = weights.copy()
        weights[ending] = 0
    n_cells = n_pairs * rows.n_states
    if n_cells > _MOST_CELLS_TO_FILL:
        return SparseBellman(starts=starts, columns=columns, weights=weights, **fields)
    cells = np.arange(0, n_cells, rows.n_states).repeat(lengths) + columns
    return DenseBellman(table=sums_by(cells, weights, n_cells).reshape(n_pairs, -1), **fields)

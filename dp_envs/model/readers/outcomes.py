"""Reads arrays with the same number of outcomes for every state and action."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from dp_envs.model import validation
from dp_envs.model.sparse import SparseRows
from dp_envs.model.table import Table, cells_legal_first, locate_cells
from dp_envs.support.arrays import offsets


def read_outcomes(
    probabilities: ArrayLike,
    next_states: ArrayLike,
    rewards: ArrayLike,
    terminated: ArrayLike,
    action_mask: ArrayLike | None,
) -> Table:
    given = (
        validation.as_floats("probabilities", probabilities),
        validation.as_integers("next_states", next_states),
        validation.as_floats("rewards", rewards),
        validation.as_flags("terminated", terminated),
    )
    try:
        chances, targets, paid, ends = np.broadcast_arrays(*given)
        n_states, n_actions, _ = chances.shape
    except ValueError:
        shapes = ", ".join(str(array.shape) for array in given)
        raise validation.InvalidModelError(
            f"the arrays must broadcast to (states, actions, outcomes); their shapes are {shapes}"
        ) from None
    validation.check_size(n_states, n_actions, chances.size)
    mask = np.ones((n_states, n_actions), bool) if action_mask is None else action_mask
    mask = validation.as_flags("action_mask", mask)
    validation.check_shape("action_mask", mask, (n_states, n_actions))
    cells = cells_legal_first(mask)
    possible = chances != 0
    starts = offsets(np.einsum("sak->sa", possible, dtype=np.int32).take(cells))
    kept = possible.reshape(mask.size, -1).take(cells, axis=0).ravel()
    del possible

    def entries(array: NDArray[Any]) -> NDArray[Any]:
        return array.reshape(mask.size, -1).take(cells, axis=0).ravel()[kept]

    rows = SparseRows.checked(
        n_states,
        starts,
        entries(targets),
        entries(chances),
        locate_cells(cells, n_actions),
        outcome_rewards=entries(paid),
        terminated=entries(ends),
    )
    return Table.from_cells(mask, cells, rows)

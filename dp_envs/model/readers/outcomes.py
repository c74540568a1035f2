"""Reads arrays with the same number of outcomes for every state and action."""

import numpy as np
from numpy.typing import ArrayLike

from dp_envs.model import validation
from dp_envs.model.sparse import SparseRows
from dp_envs.model.table import Table, cells_legal_first, locate_cells
from dp_envs.support.arrays import offsets
from dp_envs.support.memory import blocks, require

_BYTES_PER_CELL = 32
_BYTES_PER_OUTCOME = 36


def bytes_to_read(n_cells: int, n_outcomes: int) -> int:
    """The most that reading takes, for so many (state, action) cells and possible outcomes."""
    return _BYTES_PER_CELL * n_cells + _BYTES_PER_OUTCOME * n_outcomes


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
        n_states, n_actions, width = chances.shape
    except ValueError:
        shapes = ", ".join(str(array.shape) for array in given)
        raise validation.InvalidModelError(
            f"the arrays must broadcast to (states, actions, outcomes); their shapes are {shapes}"
        ) from None
    validation.check_size(n_states, n_actions, chances.size)
    # Counted before broadcasting, which repeats each equally often.
    n_outcomes = int(np.count_nonzero(given[0])) * (chances.size // max(given[0].size, 1))
    need = bytes_to_read(n_states * n_actions, n_outcomes) + chances.size
    require(need, f"a model of {n_states:,} states and {n_outcomes:,} transitions")
    mask = np.ones((n_states, n_actions), bool) if action_mask is None else action_mask
    mask = validation.as_flags("action_mask", mask)
    validation.check_shape("action_mask", mask, (n_states, n_actions))
    cells = cells_legal_first(mask)
    possible = chances != 0
    starts = offsets(np.einsum("sak->sa", possible, dtype=np.int32).take(cells))
    arrays = targets, chances, paid, ends
    listed, filled = [np.empty(n_outcomes, array.dtype) for array in arrays], 0
    for wanted in (mask,) if mask.all() else (mask, ~mask):
        for states in blocks(n_states, n_actions * width):
            kept = (possible[states] & wanted[states, :, None]).ravel()
            places = slice(filled, filled + int(np.count_nonzero(kept)))
            for array, entries in zip(arrays, listed, strict=True):
                entries[places] = array[states].ravel()[kept]
            filled = places.stop
    del possible
    # Popped, so that each is freed as soon as a checked copy has been made.
    rows = SparseRows.checked(
        n_states,
        starts,
        listed.pop(0),
        listed.pop(0),
        locate_cells(cells, n_actions),
        outcome_rewards=listed.pop(0),
        terminated=listed.pop(0),
    )
    return Table.from_cells(mask, cells, rows)

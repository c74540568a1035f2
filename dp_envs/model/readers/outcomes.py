"""Reads arrays with the same number of outcomes for every state and action."""

import numpy as np
from numpy.typing import ArrayLike

from dp_envs.model import validation
from dp_envs.model.readers.entries import Repairs
from dp_envs.model.sparse import SparseRows
from dp_envs.model.table import Table, cells_legal_first, locate_cells
from dp_envs.support.arrays import Flags, Floats, Ints, offsets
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
    repairs: Repairs,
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
    if repairs.zero_rows and (empty := ~possible.any(axis=2)).any():
        require(4 * need, "mending the rows of zeros")
        mended = _with_endings(empty, chances, targets, paid, ends, repairs.zero_rows == "end")
        if repairs.zero_rows == "illegal":
            mask = mask & ~empty
            mask[:, 0] |= ~mask.any(axis=1) & empty[:, 0]
        return read_outcomes(*mended, mask, Repairs(repairs.normalize))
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
        normalize=repairs.normalize,
    )
    return Table.from_cells(mask, cells, rows)


def _with_endings(
    empty: Flags, chances: Floats, targets: Ints, paid: Floats, ends: Flags, pays: bool
) -> tuple[Floats, Ints, Floats, Flags]:
    """Each empty row stays and ends the episode. It `pays` a reward that all its outcomes share."""
    first = empty[..., None] & (np.arange(chances.shape[2]) == 0)
    has_one_reward = (paid == paid[..., :1]).all(axis=2, keepdims=True) & pays
    return (
        np.where(first, 1.0, chances),
        np.where(first, np.arange(len(empty))[:, None, None], targets),
        np.where(first & ~has_one_reward, 0.0, paid),
        ends | first,
    )

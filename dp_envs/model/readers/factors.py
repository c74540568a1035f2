"""Reads a decision followed by independent factors."""

import math
from collections.abc import Sequence, Sized
from functools import reduce

import numpy as np
from numpy.typing import ArrayLike

from dp_envs.model import validation
from dp_envs.model.factored import Factor, FactoredRows
from dp_envs.model.table import Table, cells_legal_first, locate_cells
from dp_envs.support.memory import require

BYTES_PER_CELL = 48
"""The most that reading takes for each state and action."""


def read_factors(
    post_levels: Sequence[ArrayLike],
    rewards: ArrayLike,
    factors: Sequence[Factor | ArrayLike],
    action_mask: ArrayLike | None,
) -> tuple[Table, tuple[int, ...]]:
    """The table, and the number of levels of each component of the state."""
    if not isinstance(post_levels, Sized) or not isinstance(factors, Sized):
        raise validation.InvalidModelError("post_levels and factors must be lists")
    parts = tuple(each if isinstance(each, Factor) else Factor(each) for each in factors)
    if not parts or len(parts) != len(post_levels):
        raise validation.InvalidModelError(
            f"post_levels needs one array for each factor, and at least one: "
            f"there are {len(post_levels)} arrays and {len(parts)} factors"
        )
    state_shape = tuple(factor.transitions.shape[1] for factor in parts)
    n_states = math.prod(state_shape)
    paid = validation.as_floats("rewards", rewards)
    n_actions = paid.shape[-1] if paid.ndim else 1
    shape = (n_states, n_actions)
    validation.check_size(*shape)
    n_post_states = math.prod(len(factor.transitions) for factor in parts)
    validation.check_size(n_post_states, 1)
    n_numbers = n_post_states + 2 * sum(factor.transitions.size for factor in parts)
    need = BYTES_PER_CELL * n_states * n_actions + 8 * n_numbers
    require(need, f"a model of {n_states:,} states and {n_actions:,} actions")
    validation.check_shape("rewards", paid, shape)
    mask = playable = paid != -np.inf
    if action_mask is not None:
        mask = validation.as_flags("action_mask", action_mask)
        validation.check_shape("action_mask", mask, shape)
        mask = mask & playable
    cells = cells_legal_first(mask)
    if not playable.all():
        cells = cells[playable.ravel()[cells]]
    locate = locate_cells(cells, n_actions)

    post_states = np.zeros(len(cells), np.int32)
    for factor, given in zip(parts, post_levels, strict=True):
        levels, count = validation.as_integers("post_levels", given), len(factor.transitions)
        validation.check_shape("each array of post_levels", levels, shape)
        post_states *= count
        post_states += validation.checked_indices("level", levels.take(cells), count, locate)
    decision_rewards = paid.take(cells)
    validation.check_rewards(decision_rewards, locate)

    terms = [factor.transitions * factor.rewards for factor in parts]
    means = reduce(np.add.outer, [each.sum(axis=1) for each in terms]).ravel()
    size = sum(np.abs(each).sum(axis=1).max() for each in terms)
    rows = FactoredRows(
        n_states=n_states,
        rewards=decision_rewards + means.take(post_states),
        cancelled=np.broadcast_to(2 * size, len(cells)) if size else None,
        factors=parts,
        post_states=post_states,
        decision_rewards=decision_rewards,
    )
    return Table.from_cells(mask, cells, rows), state_shape

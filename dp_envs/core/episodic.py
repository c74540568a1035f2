"""The convention for the end of an episode that our environments share."""

import numpy as np
from numpy.typing import ArrayLike

from dp_envs.model.mdp import MDP
from dp_envs.model.readers.outcomes import bytes_to_read
from dp_envs.model.validation import check_size
from dp_envs.support.arrays import Flags, Ints
from dp_envs.support.memory import require

# The full arrays, and about as much again for an environment's rules to work them out.
_BYTES_PER_SLOT = 34


def check_fits(shape: tuple[int, int, int], n_outcomes: int, cause: str) -> None:
    """Refuse an `episodic_model` that is too large, before its arrays are made.

    Args:
        shape: The numbers of states, of actions and of slots for outcomes.
        n_outcomes: About how many of all the slots will hold a possible outcome.
        cause: The parameters to blame.
    """
    n_cells = shape[0] * shape[1]
    check_size(shape[0], shape[1], n_cells * shape[2], cause)
    need = _BYTES_PER_SLOT * n_cells * shape[2] + bytes_to_read(n_cells, n_outcomes)
    require(need, f"the model with {cause}")


def episodic_model(
    probabilities: ArrayLike,
    next_states: Ints,
    rewards: ArrayLike,
    *,
    final: Flags,
    legal: Flags | bool = True,
) -> MDP:
    """A model in which entering a `final` state ends the episode.

    The arrays broadcast to (states, actions, outcomes). Whatever they say of a final state, it
    absorbs, pays nothing and has the one legal action 0, so even a script that ignores
    `terminated` finds the right values. Arrays of the full shape are changed in place.
    """
    shape = np.broadcast_shapes(*map(np.shape, (probabilities, next_states, rewards)))
    chances, targets, paid = (
        np.require(array, kind, "W") if np.shape(array) == shape else np.full(shape, array, kind)
        for array, kind in ((probabilities, float), (next_states, np.int32), (rewards, float))
    )
    over = final.nonzero()[0]
    chances[over], targets[over], paid[over] = np.arange(shape[2]) == 0, over[:, None, None], 0
    mask = np.full(shape[:2], legal)
    mask[over] = np.arange(shape[1]) == 0
    return MDP.from_outcomes(chances, targets, paid, final.take(targets), action_mask=mask)

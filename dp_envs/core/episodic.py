"""The convention for the end of an episode that our environments share."""

import numpy as np
from numpy.typing import ArrayLike

from dp_envs.model.mdp import MDP
from dp_envs.support.arrays import Flags, Ints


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

"""The convention for the end of an episode that our environments share."""

import numpy as np
from numpy.typing import ArrayLike

from dp_envs.arrays import Flags, Ints
from dp_envs.model.mdp import MDP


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
    `terminated` finds the right values.
    """
    shape = np.broadcast_shapes(*map(np.shape, (probabilities, next_states, rewards)))
    over = final[:, None, None]
    next_states = np.where(over, np.arange(shape[0], dtype=np.int32)[:, None, None], next_states)
    return MDP.from_outcomes(
        np.where(over, np.arange(shape[2]) == 0, probabilities),
        next_states,
        np.where(over, 0.0, rewards),
        final[next_states],
        action_mask=np.where(final[:, None], np.arange(shape[1]) == 0, legal),
    )

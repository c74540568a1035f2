"""An expert's episodes as arrays, for imitation learning and replay buffers."""

from typing import NamedTuple

import numpy as np

from dp_envs import MDP
from dp_envs.interop.environment import Env
from dp_envs.interop.observations import Batch, stacked
from dp_envs.support.arrays import Flags, Floats, Ints
from dp_planners.agents.rollout import rollout
from dp_planners.planners.base import PolicyLike


class Demonstrations(NamedTuple):
    """One row for each step, episode after episode.

    Attributes:
        observations: What the wrappers showed before the step: an array, or a dict of them.
        actions: What the expert did.
        rewards: What that paid.
        next_observations: What they showed after it.
        terminated: Whether the step ended its episode.
        truncated: Whether the episode was cut short there.
    """

    observations: Batch
    actions: Ints
    rewards: Floats
    next_observations: Batch
    terminated: Flags
    truncated: Flags


def demonstrations(
    env: Env | str | MDP,
    expert: PolicyLike,
    *,
    episodes: int = 100,
    seed: int | None = None,
    max_steps: int | None = None,
) -> Demonstrations:
    """Play episodes as `rollout` does, usually with a plan as the expert.

    Args:
        env: An environment, its id or an `MDP`.
        expert: Any policy that `evaluate` takes.
        episodes: How many to play.
        seed: Seeds the environment and the agent's own draws.
        max_steps: Where to cut an episode short. By default as for `rollout`.
    """
    played = rollout(env, expert, episodes=episodes, seed=seed, max_steps=max_steps)
    lengths = [len(episode.actions) for episode in played]
    last = np.zeros(sum(lengths), bool)
    last[np.cumsum(lengths) - 1] = True
    cut_short = np.repeat([episode.truncated for episode in played], lengths)
    return Demonstrations(
        observations=stacked([seen for episode in played for seen in episode.observations[:-1]]),
        actions=np.concatenate([episode.actions for episode in played]),
        rewards=np.concatenate([episode.rewards for episode in played]),
        next_observations=stacked(
            [seen for episode in played for seen in episode.observations[1:]]
        ),
        terminated=last & ~cut_short,
        truncated=last & cut_short,
    )

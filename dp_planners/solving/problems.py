"""Finds the model in whatever the caller passes as a problem."""

from collections.abc import Mapping, Sequence
from contextlib import closing
from typing import Any, cast

import gymnasium as gym
import numpy as np

from dp_envs import MDP
from dp_envs.interop.environment import Env
from dp_envs.support.parameters import hint

Problem = str | Env | MDP | Mapping[Any, object] | Sequence[object]
"""An environment with a table, its id, an `MDP`, or the table `P` itself."""


def as_mdp(problem: Problem) -> MDP:
    """The model of an environment, an id, an `MDP` or a `P` table."""
    if isinstance(problem, MDP):
        return problem
    if isinstance(problem, str):
        with closing(make_env(problem)) as env:
            return MDP.from_env(env)
    if isinstance(problem, Mapping | list | tuple | np.ndarray):
        return MDP.from_table(problem)
    if isinstance(problem, gym.Env) or hasattr(problem, "num_envs"):
        return MDP.from_env(cast(Env, problem))
    raise ValueError(
        f"the problem must be an environment, an id, an MDP or a P table, not {problem!r:.80}"
    )


def make_env(env_id: str, **settings: Any) -> Env:
    """`gym.make`, with a wrong id refused as any other wrong input is."""
    try:
        return gym.make(env_id, **settings)
    except gym.error.UnregisteredEnv as error:
        advice = hint(env_id, reversed(gym.registry))
        raise ValueError(f"there is no environment {env_id!r}. {advice}") from error
    except (gym.error.Error, ImportError) as error:
        raise ValueError(f"cannot make the environment {env_id!r}: {error}") from error

"""Finds the model in whatever the caller passes as a problem."""

import os
from collections.abc import Mapping, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any, cast

import gymnasium as gym
import numpy as np

from dp_envs import ENV_IDS, MDP, TabularEnv
from dp_envs.interop import toy_text
from dp_envs.interop.environment import Env, is_environment
from dp_envs.support.files import FilePath
from dp_envs.support.parameters import hint

Problem = FilePath | Env | MDP | Mapping[Any, object] | Sequence[object]
"""An environment with a table, its id, an `MDP`, its file, or the table `P` itself."""


def as_mdp(problem: Problem) -> MDP:
    """The model of an environment, an id, an `MDP`, a file, a data frame or a `P` table."""
    if isinstance(problem, MDP):
        return problem
    if isinstance(problem, str | os.PathLike):
        with closing(make_env(problem)) as env:
            return MDP.from_env(env)
    if isinstance(problem, Mapping | list | tuple | np.ndarray):
        return MDP.from_table(problem)
    if hasattr(problem, "columns") and not isinstance(problem, gym.Env):
        return MDP.from_frame(problem)
    if is_environment(problem):
        return MDP.from_env(cast(Env, problem))
    raise ValueError(
        "the problem must be an environment, an id, an MDP, a file, a data frame or a P table, "
        f"not {problem!r:.80}"
    )


def is_file(name: FilePath) -> bool:
    """Whether a problem's name is meant as a path, and not as an id."""
    if not isinstance(name, str):
        return True
    last = name.rpartition(":")[2]
    if name in gym.registry or last in gym.registry:
        return False
    # An id may hold a namespace, "ALE/Pong-v5", and a module, "my.envs:Maze-v0".
    has_folder = name.startswith((".", "/", "~")) or "\\" in name or name.count("/") > 1
    return has_folder or Path(last).suffix[1:].isalpha() or os.path.isfile(name)  # noqa: PTH113


def make_env(name: FilePath, **settings: Any) -> Env:
    """`gym.make`, with a wrong id refused as any other wrong input is; or a file's model."""
    if is_file(name):
        drawn = settings.pop("render_mode", None)
        return TabularEnv(MDP.load(name, **settings), drawn)
    env_id = str(name)
    try:
        return gym.make(env_id, **settings)
    except gym.error.UnregisteredEnv as error:
        near = hint(env_id, reversed(gym.registry))
        advice = (
            near if near.endswith("?") else hint(env_id, [*ENV_IDS, *toy_text.registered_ids()])
        )
        raise ValueError(f"there is no environment {env_id!r}. {advice}") from error
    except (gym.error.Error, ImportError) as error:
        raise ValueError(f"cannot make the environment {env_id!r}: {error}") from error

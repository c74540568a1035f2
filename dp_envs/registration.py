"""The ids under which Gymnasium knows our environments."""

from collections.abc import Callable
from functools import partial
from typing import Any

import gymnasium as gym
from gymnasium.vector import AutoresetMode

from dp_envs.car_rental import CarRentalEnv
from dp_envs.coin_gambler import CoinGamblerEnv
from dp_envs.dice import DiceEnv
from dp_envs.model.mdp import MDP
from dp_envs.small_grid import SmallGridEnv
from dp_envs.sweep_robot import SweepRobotEnv
from dp_envs.tabular_env import TabularEnv
from dp_envs.vector_env import TabularVectorEnv

_SLIPPERY_FLOOR = {"move_probability": 0.8, "stay_probability": 0.15, "skid_probability": 0.05}

_SPECS: dict[str, tuple[str, str, int, dict[str, Any]]] = {
    "SweepRobot-v0": ("sweep_robot", "SweepRobotEnv", 100, {}),
    "SweepRobotStochastic-v0": ("sweep_robot", "SweepRobotEnv", 100, _SLIPPERY_FLOOR),
    "CarRental-v0": ("car_rental", "CarRentalEnv", 100, {}),
    "Dice18-v0": ("dice", "DiceEnv", 100, {}),
    "SmallGrid-v0": ("small_grid", "SmallGridEnv", 100, {}),
    "CoinGambler-v0": ("coin_gambler", "CoinGamblerEnv", 1000, {}),
}

ENV_IDS = tuple(_SPECS)

# `TabularEnv` checks the order of calls itself, and each needless wrapper slows every step.
_register = partial(gym.register, order_enforce=False, disable_env_checker=True)


def register_environments() -> None:
    for env_id, (module, name, time_limit, defaults) in _SPECS.items():
        _register(
            env_id,
            f"dp_envs.{module}:{name}",
            vector_entry_point=f"{__name__}:{module}_copies",
            max_episode_steps=time_limit,
            kwargs=defaults,
        )


def register_mdp(env_id: str, mdp: MDP, *, max_episode_steps: int | None = None) -> None:
    """Give a model an id, for `gym.make` and `gym.make_vec`."""
    TabularEnv(mdp)  # Refuses anything else now, and not at the first gym.make.

    # Gymnasium deep-copies an id's kwargs at every turn, but not what a function closes over.
    def single(**options: Any) -> TabularEnv:
        return TabularEnv(mdp, **options)

    def vector(**options: Any) -> TabularVectorEnv:
        return TabularVectorEnv(mdp, **options)

    _register(env_id, single, vector_entry_point=vector, max_episode_steps=max_episode_steps)


def _copies(
    make_one: Callable[..., TabularEnv],
    num_envs: int,
    max_episode_steps: int | None = None,
    autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
    **settings: Any,
) -> TabularVectorEnv:
    return TabularVectorEnv(
        make_one(**settings),
        num_envs,
        max_episode_steps=max_episode_steps,
        autoreset_mode=autoreset_mode,
    )


# An entry point needs a name, or its spec cannot be written as JSON.
sweep_robot_copies = partial(_copies, SweepRobotEnv)
car_rental_copies = partial(_copies, CarRentalEnv)
dice_copies = partial(_copies, DiceEnv)
small_grid_copies = partial(_copies, SmallGridEnv)
coin_gambler_copies = partial(_copies, CoinGamblerEnv)

"""The ids under which Gymnasium knows our environments."""

from typing import Any

import gymnasium as gym

_SLIPPERY_FLOOR = {"move_probability": 0.8, "stay_probability": 0.15, "skid_probability": 0.05}

_SPECS: dict[str, tuple[str, int, dict[str, Any]]] = {
    "SweepRobot-v0": ("sweep_robot:SweepRobotEnv", 100, {}),
    "SweepRobotStochastic-v0": ("sweep_robot:SweepRobotEnv", 100, _SLIPPERY_FLOOR),
    "CarRental-v0": ("car_rental:CarRentalEnv", 100, {}),
    "Dice18-v0": ("dice:DiceEnv", 100, {}),
    "SmallGrid-v0": ("small_grid:SmallGridEnv", 100, {}),
    "CoinGambler-v0": ("coin_gambler:CoinGamblerEnv", 1000, {}),
}

ENV_IDS = tuple(_SPECS)


def register_environments() -> None:
    for env_id, (entry_point, time_limit, defaults) in _SPECS.items():
        gym.register(
            env_id, f"dp_envs.{entry_point}", max_episode_steps=time_limit, kwargs=defaults
        )

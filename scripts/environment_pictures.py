"""Draw the pictures in docs/environments.md."""

from pathlib import Path

import gymnasium as gym
from PIL import Image

from dp_envs import MDP, DiceAction, Move, TabularEnv

FOLDER = Path(__file__).resolve().parent.parent / "docs" / "images"

# The file's name, the id, and the state and action of the step shown.
SHOTS = [
    ("sweep_robot", "SweepRobot-v0", 7, Move.RIGHT),
    ("car_rental", "CarRental-v0", 21 * 6 + 17, 5 + 3),
    ("dice", "Dice18-v0", 9, DiceAction.ROLL),
    ("small_grid", "SmallGrid-v0", 5, Move.RIGHT),
    ("coin_gambler", "CoinGambler-v0", 50, 25),
    ("grid_world", "GridWorld-v0", 11, Move.RIGHT),
    ("four_by_three", "FourByThree-v0", 1, Move.RIGHT),
    ("jump_grid", "JumpGrid-v0", 15, Move.LEFT),
    ("windy_grid", "WindyGrid-v0", 33, Move.RIGHT),
    ("river_swim", "RiverSwim-v0", 3, 1),
]


def save(name: str, env: gym.Env[int, int], state: int, action: int) -> None:
    env.reset(seed=2, options={"state": state})
    env.step(action)
    path = FOLDER / f"{name}.png"
    Image.fromarray(env.render()).save(path, optimize=True)
    print(path)


def main() -> None:
    FOLDER.mkdir(exist_ok=True)
    for name, env_id, state, action in SHOTS:
        save(name, gym.make(env_id, render_mode="rgb_array"), state, action)
    lake = MDP.from_env(gym.make("FrozenLake-v1"))
    lake = lake.replace(action_labels=["left", "down", "right", "up"])
    save("tabular_env", TabularEnv(lake, "rgb_array"), 13, 2)


if __name__ == "__main__":
    main()

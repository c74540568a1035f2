"""Draw the README's animation: the robot following its policy."""

from pathlib import Path

import gymnasium as gym

import dp_planners as dp

PATH = Path(__file__).resolve().parent.parent / "docs" / "images" / "readme.gif"

ROOM = """
S . . # . . R
. # . # . # .
. # . . . # .
. . . # . . .
S # . # S # .
C # . . . . .
"""


def main() -> None:
    env = gym.make("SweepRobot-v0", layout=ROOM, gamma=0.9)
    dp.play(env, record=PATH, episodes=2, seed=2)
    print(PATH)


if __name__ == "__main__":
    main()

"""Gymnasium's FrozenLake, CliffWalking and Taxi.

They are recognised by name, so that only those who use them import them, and so that a course's
own copy of one is drawn like the original.
"""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import gymnasium as gym
import numpy as np

from dp_envs.layouts.grid import Cell, Landmark
from dp_envs.layouts.labels import Coordinates
from dp_envs.layouts.layout import GridLayout, Layout

_PACKAGE = "gymnasium.envs.toy_text"
_LAKE_MARKS = bytes(
    code if chr(code) in (Cell.START, Landmark.GOAL, Landmark.HOLE) else ord(Cell.FLOOR)
    for code in range(256)
)
TAXI_ACTIONS = ("south", "north", "east", "west", "pick up", "drop off")
TAXI_STATES = Coordinates((5, 5, 5, 4))
TAXI_PLACES = "RGYBT"  # The four stands, and the taxi itself.


def registered_ids() -> list[str]:
    """Their ids, in the installed version of Gymnasium."""
    names = ("Blackjack", *(name.removesuffix("Env") for name in _LAYOUTS))
    return [env_id for env_id in gym.registry if env_id.startswith(names)]


def is_gymnasiums(env: object) -> bool:
    """Whether it is one of the originals, or a subclass of one."""
    return any(kind.__module__.startswith(_PACKAGE) for kind in _known_classes(env))


def is_certain(env: Any) -> bool:
    """Whether it is an original that draws each step's outcome from a list of one."""
    kind = type(env)
    if not kind.step.__module__.startswith(_PACKAGE) or getattr(env, "fickle_passenger", False):
        return False
    rows = (row for actions in getattr(env, "P", {}).values() for row in actions.values())
    return hasattr(env, "P") and all(
        len({each[1:] for each in row if each[0]}) == 1 for row in rows
    )


def layout(env: object, title: str) -> Layout | None:
    """The map and the names of the actions, or None for any other environment."""
    try:
        return next((_LAYOUTS[kind.__name__](env, title) for kind in _known_classes(env)), None)
    except AttributeError:
        return None  # It shares no more than the name.


def coordinates(env: Any) -> Sequence[tuple[int, ...]] | None:
    """The numbers that make up each state, in any environment that spells them as these do."""
    if hasattr(env, "nrow") and hasattr(env, "ncol"):
        return Coordinates((env.nrow, env.ncol))
    if isinstance(getattr(env, "shape", None), tuple):
        return Coordinates(env.shape)
    if hasattr(env, "decode"):
        return [tuple(env.decode(state)) for state in range(env.observation_space.n)]
    return None


def _known_classes(env: object) -> list[type]:
    return [kind for kind in type(env).__mro__ if kind.__name__ in _LAYOUTS]


def _frozen_lake(env: Any, title: str) -> Layout:
    cells = np.asarray(env.desc, "S1")
    moves, marks = ("left", "down", "right", "up"), cells.tobytes().translate(_LAKE_MARKS).decode()
    return GridLayout(title, range(cells.size), moves, cells.shape, marks, starts_at_top=True)


def _cliff_walking(env: Any, title: str) -> Layout:
    height, width = env.shape
    edge = Cell.START + Landmark.CLIFF * (width - 2) + Landmark.GOAL
    moves, marks = ("up", "right", "down", "left"), edge.rjust(height * width, Cell.FLOOR)
    return GridLayout(title, range(len(marks)), moves, env.shape, marks, starts_at_top=True)


def _taxi(env: Any, title: str) -> Layout:
    # Decoding and naming every state would add half to the time of reading the table.
    usual = env.observation_space.n == len(TAXI_STATES)
    states = _taxi_names(TAXI_STATES if usual else tuple(coordinates(env) or ()))
    return Layout(title, states, TAXI_ACTIONS, state_heading="# (row,col) from>to")


@lru_cache(maxsize=1)
def _taxi_names(states: Sequence[tuple[int, ...]]) -> tuple[str, ...]:
    return tuple(
        f"{state} ({row},{column}) {TAXI_PLACES[rider]}>{TAXI_PLACES[goal]}"
        for state, (row, column, rider, goal) in enumerate(states)
    )


_LAYOUTS = {"FrozenLakeEnv": _frozen_lake, "CliffWalkingEnv": _cliff_walking, "TaxiEnv": _taxi}

"""How a problem's states are set out on a page. Plain data, shared by tables and pictures."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any

import numpy as np

from dp_envs.car_rental import CarRentalEnv
from dp_envs.coin_gambler import CoinGamblerEnv
from dp_envs.dice import DiceEnv
from dp_envs.grid import MOVE_LABELS, Move
from dp_envs.model.labels import Coordinates
from dp_envs.model.mdp import MDP
from dp_envs.narration import Narrator
from dp_envs.room import Cell
from dp_envs.small_grid import SmallGridEnv
from dp_envs.support.arrays import Flags, Ints
from dp_envs.sweep_robot import SweepRobotEnv
from dp_envs.tabular_env import TabularEnv

_TAXI_ACTIONS = ("south", "north", "east", "west", "pick up", "drop off")
_TAXI_PLACES = "RGYBT"  # The four stands, and the taxi itself.


class Landmark(StrEnum):
    """What other grids have, besides the cells of a room."""

    GOAL = "G"
    HOLE = "H"
    CLIFF = "X"


@dataclass(frozen=True)
class Layout:
    """A list of states: the layout of a problem about which nothing more is known."""

    title: str
    states: Sequence[Hashable]
    actions: Sequence[Hashable]
    state_heading: str = field(default="state", kw_only=True)
    """What to write over a column of states."""

    def state_name(self, state: int) -> str:
        return str(self.states[state])

    def action_name(self, action: int) -> str:
        return str(self.actions[action])


@dataclass(frozen=True)
class LineLayout(Layout):
    """States are amounts, such as a total. The game is on in those that are `live`."""

    state_axis: str
    action_axis: str
    live: range


@dataclass(frozen=True)
class PlaneLayout(Layout):
    """States are pairs of amounts, the first upwards and the second across."""

    shape: tuple[int, int]
    axes: tuple[str, str] = ("first component", "second component")
    action_axis: str = "action"
    idle_action: int | None = None

    def cells(self) -> Ints:
        """The state in each cell, with row 0 at the bottom."""
        return np.arange(len(self.states)).reshape(self.shape)


@dataclass(frozen=True)
class GridLayout(Layout):
    """States are places, and each action is a move."""

    shape: tuple[int, int]
    marks: str
    """For each state, a `Cell` or a `Landmark`."""
    starts_at_top: bool = False

    @property
    def moves(self) -> list[Move]:
        return [Move[str(name).upper()] for name in self.actions]

    def cells(self) -> Ints:
        """The state in each cell, with row 0 at the bottom."""
        states = np.arange(len(self.states)).reshape(self.shape)
        return states[::-1] if self.starts_at_top else states

    def marked(self, *marks: str) -> Flags:
        return np.isin(np.frombuffer(self.marks.encode(), np.uint8), [ord(each) for each in marks])

    def walkable(self) -> Flags:
        """The states in which there is a move to choose."""
        return self.marked(Cell.FLOOR, Cell.START)


def layout_of(problem: Any, mdp: MDP) -> Layout:
    """The natural layout of `problem`, whose model is `mdp`."""
    env = getattr(problem, "unwrapped", None)
    if isinstance(env, TabularEnv) and env.nS == mdp.n_states:
        return _of_ours(env, mdp)
    title = Narrator.title if env is None else getattr(env.spec, "id", type(env).__name__)
    return _of_toy_text(env, title, mdp) or _of_labels(title, mdp)


def _of_ours(env: TabularEnv, mdp: MDP) -> Layout:
    title, numbers, actions = env.narrator.title, range(mdp.n_states), mdp.action_labels
    match env:
        case SweepRobotEnv(room=room):
            return GridLayout(title, numbers, actions, room.shape, "".join(reversed(room.rows)))
        case SmallGridEnv(size=size):
            marks = Landmark.GOAL + Cell.FLOOR * (size * size - 2) + Landmark.GOAL
            return GridLayout(title, numbers, actions, (size, size), marks)
        case CarRentalEnv(max_cars=cars, max_move=idle):
            moves = tuple(f"{move:+}" if move else "0" for move in actions)
            shape, axes = (cars + 1, cars + 1), ("cars at A", "cars at B")
            meaning = "cars moved from B to A"
            return PlaneLayout(title, mdp.state_labels, moves, shape, axes, meaning, idle)
        case DiceEnv(target=target):
            return LineLayout(title, numbers, actions, "total", "action", range(target))
        case CoinGamblerEnv(goal=goal):
            return LineLayout(title, numbers, actions, "capital", "stake", range(1, goal))
    return _of_labels(title, mdp)


def _of_toy_text(env: Any, title: str, mdp: MDP) -> Layout | None:
    # By name, so that Gymnasium's own environments are imported only by those who use them.
    kinds, numbers = {kind.__name__ for kind in type(env).__mro__}, range(mdp.n_states)
    if "TaxiEnv" in kinds and mdp.n_actions == len(_TAXI_ACTIONS):
        states = tuple(_taxi_label(state, *env.decode(state)) for state in numbers)
        return Layout(title, states, _TAXI_ACTIONS, state_heading="# (row,col) from>to")
    if "FrozenLakeEnv" in kinds:
        cells, moves = np.char.decode(env.desc), ("left", "down", "right", "up")
        cells[~np.isin(cells, [Cell.START, Landmark.GOAL, Landmark.HOLE])] = Cell.FLOOR
    elif "CliffWalkingEnv" in kinds:
        cells, moves = np.full(env.shape, Cell.FLOOR.value), ("up", "right", "down", "left")
        cells[-1] = [Cell.START, *[Landmark.CLIFF] * (env.shape[1] - 2), Landmark.GOAL]
    else:
        return None
    if (cells.size, len(moves)) != (mdp.n_states, mdp.n_actions):
        return None
    return GridLayout(title, numbers, moves, cells.shape, "".join(cells.flat), starts_at_top=True)


def _taxi_label(state: int, row: int, column: int, rider: int, goal: int) -> str:
    return f"{state} ({row},{column}) {_TAXI_PLACES[rider]}>{_TAXI_PLACES[goal]}"


def _of_labels(title: str, mdp: MDP) -> Layout:
    states, actions = mdp.state_labels, mdp.action_labels
    if not isinstance(states, Coordinates) or len(states.shape) != 2:
        return Layout(title, states, actions)
    shape = states.shape[0], states.shape[1]
    if actions == MOVE_LABELS:
        return GridLayout(title, range(len(states)), actions, shape, Cell.FLOOR * len(states))
    return PlaneLayout(title, states, actions, shape)

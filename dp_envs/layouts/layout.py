"""How a problem's states are set out on a page."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field

import numpy as np

from dp_envs.layouts.grid import MOVE_LABELS, Cell, Move
from dp_envs.layouts.labels import Coordinates
from dp_envs.support.arrays import Flags, Ints


@dataclass(frozen=True)
class Layout:
    """A list of states: the layout of a problem about which nothing more is known."""

    title: str
    states: Sequence[Hashable]
    actions: Sequence[Hashable]
    state_heading: str = field(default="state", kw_only=True)
    """What to write over a column of states."""

    @property
    def size(self) -> tuple[int, int]:
        """The numbers of states and of actions."""
        return len(self.states), len(self.actions)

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


def natural_layout(
    states: Sequence[Hashable], actions: Sequence[Hashable], title: str = "Markov decision process"
) -> Layout:
    """The layout that these labels suggest."""
    if not isinstance(states, Coordinates) or len(states.shape) != 2:
        return Layout(title, states, actions)
    shape = states.shape[0], states.shape[1]
    if actions == MOVE_LABELS:
        return GridLayout(title, range(len(states)), actions, shape, Cell.FLOOR * len(states))
    return PlaneLayout(title, states, actions, shape)

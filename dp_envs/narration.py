"""Each problem in words and in characters: the `ansi` mode, and the pictures' captions.

A narrator is plain data, and what it says depends on a `Moment` alone.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from dp_envs.layouts.grid import Cell
from dp_envs.layouts.labels import labels_or_names
from dp_envs.layouts.moment import Moment
from dp_envs.model.mdp import MDP
from dp_envs.room import Room

_LONGEST_BAR = 50
_MOST_CELLS_ACROSS = 40


def signed(number: float) -> str:
    digits = ",.0f" if 1000 <= abs(number) < 1e9 else ".4g"
    return f"{number:+{digits}}" if number else "0"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


@dataclass(frozen=True)
class Narrator:
    """Tells of any model, by its labels."""

    mdp: MDP

    @property
    def title(self) -> str:
        """The name of the problem."""
        return self.mdp.layout.title

    def text(self, moment: Moment) -> str:
        return f"{self.diagram(moment)}\n{self.caption(moment)}\n{self.score(moment)}\n"

    def diagram(self, moment: Moment) -> str:
        names = ", ".join(map(self.action_name, self.legal_actions(moment.state)))
        return f"State: {self.state_name(moment.state)}\nLegal actions: {names}"

    def caption(self, moment: Moment) -> str:
        """What the last step did."""
        if moment.previous_state is None or moment.action is None:
            return "Ready"
        return self._event(moment, moment.previous_state, moment.action)

    def score(self, moment: Moment) -> str:
        reward, total = signed(moment.reward), signed(moment.total_reward)
        return f"Step {moment.steps}    Reward {reward}    Total {total}"

    def state_name(self, state: int) -> str:
        """What a state is called."""
        return str(labels_or_names(self.mdp.state_labels, self.mdp.layout.states)[state])

    def action_name(self, action: int) -> str:
        """What an action is called."""
        return str(labels_or_names(self.mdp.action_labels, self.mdp.layout.actions)[action])

    def legal_actions(self, state: int) -> list[int]:
        return np.flatnonzero(self.mdp.action_mask[state]).tolist()

    def _event(self, moment: Moment, before: int, action: int) -> str:
        ending = ": the episode is over" if moment.terminated else ""
        return f"Took action {self.action_name(action)}{ending}"


@dataclass(frozen=True)
class GridNarrator(Narrator):
    size: int

    def diagram(self, moment: Moment) -> str:
        edge = "." * (self.size - 1)
        return _map((f"{edge}G", *[f"{edge}."] * (self.size - 2), f"G{edge}"), moment.state)

    def _event(self, moment: Moment, before: int, action: int) -> str:
        if moment.terminated:
            return "Reached a goal"
        if moment.state == before:
            return f"Tried {self.action_name(action)}: stayed"
        return f"Moved {self.action_name(action)}"


@dataclass(frozen=True)
class RoomNarrator(Narrator):
    room: Room
    cell_rewards: Mapping[Cell, float]
    step_cost: float

    def diagram(self, moment: Moment) -> str:
        return _map(self.room.rows, moment.state)

    def collided(self, moment: Moment) -> bool:
        if self.room.cell_at(moment.state) is Cell.OBSTACLE:
            return True
        stayed = moment.state == moment.previous_state and not moment.terminated
        return stayed and moment.reward != -self.step_cost

    def _event(self, moment: Moment, before: int, action: int) -> str:
        cell, move = self.room.cell_at(moment.state), self.action_name(action)
        if cell is Cell.OBSTACLE:
            return "Skidded and crashed"
        if cell in self.cell_rewards:
            return f"Reached the {cell.name.lower()}"
        if self.collided(moment):
            return f"Tried {move}: hit an obstacle"
        if moment.state == before:
            return f"Tried {move}: stayed"
        went_forwards = (moment.state > before) == (move in ("up", "right"))
        return f"Moved {move}" if went_forwards else f"Tried {move}: skidded back"


@dataclass(frozen=True)
class RentalNarrator(Narrator):
    max_cars: int
    max_move: int
    cars_moved: Callable[[Any, Any, Any], Any]

    def cars(self, state: int) -> tuple[int, int]:
        return divmod(state, self.max_cars + 1)

    def moved(self, moment: Moment) -> int:
        """How many cars really went from B to A overnight."""
        if moment.previous_state is None or moment.action is None:
            return 0
        return int(
            self.cars_moved(*self.cars(moment.previous_state), moment.action - self.max_move)
        )

    def day(self, moment: Moment, lot: int) -> dict[str, int]:
        """The lot's requests, rentals and returns, where the moment has them."""
        names = [name for name in ("requests", "rentals", "returns") if name in moment.details]
        return {name: int(moment.details[name][lot]) for name in names}

    def diagram(self, moment: Moment) -> str:
        return "\n".join(
            f"{'AB'[lot]} {_bar(cars, self.max_cars)} {counted(cars, 'car')}"
            + "".join(f", {name} {count}" for name, count in self.day(moment, lot).items())
            for lot, cars in enumerate(self.cars(moment.state))
        )

    def action_name(self, action: int) -> str:
        return _transfer(action - self.max_move)

    def _event(self, moment: Moment, before: int, action: int) -> str:
        if self.mdp.action_mask[before, action]:
            return f"Moved {self.action_name(action)}"
        return f"Paid for {abs(action - self.max_move)}, moved {_transfer(self.moved(moment))}"


@dataclass(frozen=True)
class DiceNarrator(Narrator):
    target: int
    prize: float

    def total(self, moment: Moment) -> int:
        """The real total, which the state forgets on stopping."""
        if self.stopped(moment) and moment.previous_state is not None:
            return moment.previous_state
        return moment.state

    def stopped(self, moment: Moment) -> bool:
        return moment.action is not None and self.action_name(moment.action) == "stop"

    def roll(self, moment: Moment) -> int:
        """The face that came up, or 0 if the die was not rolled."""
        return 0 if moment.previous_state is None else self.total(moment) - moment.previous_state

    def diagram(self, moment: Moment) -> str:
        total = self.total(moment)
        return f"{_bar(total, self.target)} total {total}, target {self.target}"

    def _event(self, moment: Moment, before: int, action: int) -> str:
        excess, rolled = self.total(moment) - self.target, f"Rolled {self.roll(moment)}"
        if before >= self.target:
            return "The game is over"
        if self.stopped(moment):
            return f"Stopped {-excess} short"
        if excess < 0:
            return rolled
        return f"{rolled}: {excess} over" if excess else f"{rolled}: on target!"


@dataclass(frozen=True)
class GamblerNarrator(Narrator):
    goal: int

    def flip(self, moment: Moment) -> str | None:
        """The side that came up, or None if no coin was flipped. Heads wins."""
        before, stake = moment.previous_state, moment.action
        if before is None or not stake or not self.mdp.action_mask[before, stake]:
            return None
        return "Heads" if moment.state > before else "Tails"

    def diagram(self, moment: Moment) -> str:
        return f"{_bar(moment.state, self.goal)} capital {moment.state}, goal {self.goal}"

    def action_name(self, action: int) -> str:
        return f"stake {action}"

    def _event(self, moment: Moment, before: int, action: int) -> str:
        if before in (0, self.goal):
            return "The game is over"
        if self.flip(moment) is None:
            return f"Illegal stake of {action}: forfeited"
        ending = {0: ": ruined", self.goal: ": goal reached!"}.get(moment.state, "")
        return f"Staked {action} and {'won' if moment.state > before else 'lost'}{ending}"


def _transfer(move: int) -> str:
    if not move:
        return "no cars"
    return f"{counted(abs(move), 'car')} from {'B to A' if move > 0 else 'A to B'}"


def _bar(amount: int, whole: int) -> str:
    length = min(whole, _LONGEST_BAR)
    return f"[{'#' * (min(amount, whole) * length // whole):.<{length}}]"


def _map(rows: tuple[str, ...], state: int) -> str:
    """The rows with an @ for the robot. Of a large map, only the part around it."""
    height, width = len(rows), len(rows[0])
    row, column = divmod(state, width)
    line = height - 1 - row
    marked = list(rows)
    marked[line] = f"{rows[line][:column]}@{rows[line][column + 1 :]}"
    shown = [" ".join(each[_around(column, width)]) for each in marked[_around(line, height)]]
    if max(height, width) > _MOST_CELLS_ACROSS:
        shown.append(f"(around row {row}, column {column} of {height} by {width})")
    return "\n".join(shown)


def _around(place: int, length: int) -> slice:
    first = max(0, min(place - _MOST_CELLS_ACROSS // 2, length - _MOST_CELLS_ACROSS))
    return slice(first, first + _MOST_CELLS_ACROSS)

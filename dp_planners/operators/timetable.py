"""A policy that depends on the time step, stored as its changes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from dp_envs.support.arrays import Ints


class Change(NamedTuple):
    """What some states choose once at least this many steps are left."""

    steps_left: int
    states: Ints
    choices: Ints


@dataclass(frozen=True, eq=False)
class Timetable:
    """Stands in for a (time steps, states) array of pairs or of actions.

    Its arrays list the changes by state, and then by the steps left. Each state has one for a
    single step left.
    """

    length: int
    steps_left: Ints
    states: Ints
    choices: Ints
    ndim = 2

    @classmethod
    def of(cls, length: int, changes: Sequence[Change]) -> Self:
        steps_left, states, choices = zip(*changes, strict=True)
        all_states = np.concatenate(states)
        order = all_states.argsort(kind="stable")
        counts = np.repeat(steps_left, [len(each) for each in states])
        return cls(length, counts[order], all_states[order], np.concatenate(choices)[order])

    @property
    def dtype(self) -> np.dtype[np.integer]:
        return self.choices.dtype

    @cached_property
    def depth(self) -> int:
        """With this many steps left or more, nothing changes."""
        return int(self.steps_left.max())

    def with_choices(self, choices: Ints) -> Self:
        return replace(self, choices=choices)

    def ending(self, length: int) -> Self:
        """The last `length` time steps."""
        return replace(self, length=length)

    def __len__(self) -> int:
        return self.length

    def __getitem__(self, place: int | tuple[int | Ints, int | Ints]) -> Ints:
        t, states = place if isinstance(place, tuple) else (place, np.arange(self.states[-1] + 1))
        left = np.minimum(self.length - np.asarray(t, np.int64), self.depth)
        wanted = np.asarray(states, np.int64) * (self.depth + 1) + left
        return self.choices[self._keys.searchsorted(wanted, "right") - 1]

    @cached_property
    def _keys(self) -> Ints:
        return self.states.astype(np.int64) * (self.depth + 1) + self.steps_left


def written_out(length: int, changes: Sequence[Change]) -> Ints:
    """The (time steps, states) array that the changes stand for."""
    rows = np.empty((length, len(changes[0].states)), np.int32)
    row, until = np.empty_like(rows[0]), [change.steps_left for change in changes[1:]]
    for change, end in zip(changes, [*until, length + 1], strict=True):
        row[change.states] = change.choices
        rows[length + 1 - end : length + 1 - change.steps_left] = row
    return rows

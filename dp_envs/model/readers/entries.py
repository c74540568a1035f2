"""The last step of every reader that lists outcomes: from flat arrays to a `Table`."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dp_envs.model import validation
from dp_envs.model.rows import pick
from dp_envs.model.sparse import SparseRows
from dp_envs.model.table import Table
from dp_envs.support import parameters
from dp_envs.support.arrays import Flags, Floats, Ints, run_numbers, take_runs

ZeroRows = Literal["end", "illegal"] | None


@dataclass(frozen=True)
class Repairs:
    """The readers' options for rows that do not sum to 1."""

    normalize: bool = False
    zero_rows: ZeroRows = None

    def __post_init__(self) -> None:
        if self.normalize is not False or self.zero_rows is not None:
            parameters.flag("normalize", self.normalize)
            parameters.one_of("zero_rows", self.zero_rows, None, "end", "illegal")


class Entries(NamedTuple):
    """Unchecked rows of outcomes, in compressed sparse row form. Rewards are by row or outcome."""

    starts: Ints
    next_states: NDArray[Any]
    probabilities: Floats
    rewards: Floats | None = None
    outcome_rewards: Floats | None = None
    terminated: Flags | None = None

    def take(self, rows: Ints) -> "Entries":
        starts, kept = take_runs(self.starts, rows)
        return Entries(
            starts,
            self.next_states[kept],
            self.probabilities[kept],
            pick(self.rewards, rows),
            pick(self.outcome_rewards, kept),
            pick(self.terminated, kept),
        )


class Labelled(NamedTuple):
    """A table, and what its author calls the states and the actions."""

    table: Table
    states: Sequence[Hashable]
    actions: Sequence[Hashable]

    @classmethod
    def by_number(cls, table: Table) -> "Labelled":
        return cls(table, range(table.n_states), range(table.n_actions))


def read_entries(
    states: Ints,
    actions: Ints,
    entries: Entries,
    size: tuple[int, int],
    locate: validation.Locate,
    repairs: Repairs,
) -> Table:
    """One row of entries for each pair, in any order. `size` counts the states and the actions."""
    if repairs.zero_rows is None:
        rows = _checked(entries, size[0], locate, repairs)
        return Table.from_pairs(states, actions, size[1], rows)
    is_zero = np.ones(len(states), bool)
    is_zero[run_numbers(entries.starts)[entries.probabilities != 0]] = False
    kept, zero = np.flatnonzero(~is_zero), np.flatnonzero(is_zero)
    rows = _checked(entries.take(kept), size[0], lambda row: locate(kept[row]), repairs)
    order = kept
    if repairs.zero_rows == "end" and len(zero):
        paid = np.zeros(len(zero)) if entries.rewards is None else entries.rewards[zero]
        validation.check_rewards(paid, lambda row: locate(zero[row]))
        rows, order = rows.with_endings(states[zero], paid), np.concatenate((kept, zero))
    return Table.from_pairs(states[order], actions[order], size[1], rows)


def _checked(
    entries: Entries, n_states: int, locate: validation.Locate, repairs: Repairs
) -> SparseRows:
    if len(entries.starts) == 1:
        return SparseRows.empty(n_states)
    return SparseRows.checked(
        n_states, locate=locate, normalize=repairs.normalize, **entries._asdict()
    )

"""Rows that hold a probability for every next state, and so need no indices."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from dp_envs.model.rows import Draws, Outcome, Rows, draw_entries, list_outcomes
from dp_envs.support.arrays import Floats, Ints, running_total


@dataclass(frozen=True, eq=False, kw_only=True)
class DenseRows(Rows):
    probabilities: Floats
    """Shape (rows, states)."""

    def outcomes(self, row: int) -> list[Outcome]:
        states = np.arange(self.n_states)
        return list_outcomes(self.probabilities[row], states, self.rewards.item(row), False)

    def draw(self, rows: Ints, rng: np.random.Generator) -> Draws:
        starts = rows * self.n_states
        entries = draw_entries(self._totals, starts, starts + self.n_states, rng)
        return Draws(entries - starts, self.rewards[rows], np.zeros(len(rows), bool), {})

    def take(self, rows: Ints) -> Self:
        return replace(self, rewards=self.rewards[rows], probabilities=self.probabilities[rows])

    @cached_property
    def _totals(self) -> Floats:
        return running_total(self.probabilities)

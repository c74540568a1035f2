"""Sutton and Barto's example 4.1."""

from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from dp_envs.episodic import episodic_model
from dp_envs.layouts.grid import MOVE_LABELS, Cell, Landmark, Move, neighbours
from dp_envs.layouts.labels import Coordinates
from dp_envs.layouts.layout import GridLayout
from dp_envs.model.validation import check_size
from dp_envs.narration import GridNarrator
from dp_envs.support import parameters
from dp_envs.tabular_env import TabularEnv

if TYPE_CHECKING:
    from dp_envs.rendering import SmallGridScene


class SmallGridEnv(TabularEnv):
    """Reach either of two opposite corners in as few steps as possible.

    States: size * row + column, with row 0 at the bottom.
    Actions: up, down, left, right. A move off the grid is legal, and stays.
    Rewards: -1 a step.
    Start: any cell but the two corners.
    End: in the first or the last state.
    """

    def __init__(self, *, size: int = 4, gamma: float = 0.9, **options: Any) -> None:
        self.size = size = parameters.integer("size", size, 2)
        check_size(size * size, len(Move), cause=f"size={size}")
        final = np.zeros(size * size, bool)
        final[[0, -1]] = True
        marks = Landmark.GOAL + Cell.FLOOR * (size * size - 2) + Landmark.GOAL
        mdp = episodic_model(1.0, neighbours(size, size)[..., None], -1.0, final=final).replace(
            gamma=gamma,
            start=~final / np.count_nonzero(~final),
            state_labels=Coordinates((size, size)),
            action_labels=MOVE_LABELS,
            layout=GridLayout("Small grid", range(size * size), MOVE_LABELS, (size, size), marks),
        )
        super().__init__(mdp, **options)

    @cached_property
    def narrator(self) -> GridNarrator:
        return GridNarrator(self.mdp, self.size)

    @cached_property
    def scene(self) -> "SmallGridScene":
        from dp_envs.rendering import SmallGridScene

        return SmallGridScene(self.narrator)

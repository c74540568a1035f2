"""Minigrid, whose clock `step_count` sets the reward for success and cuts the episode off.

It is recognised without being imported.
"""

import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from dp_envs.interop.environment import only_changes_observations
from dp_envs.interop.simulator import Attributes, Simulator

_MODULE = "minigrid.minigrid_env"
_CONSTANTS = frozenset(("actions", "gen_obs", "reward_range", "window", "clock", "render_size"))


def is_minigrid(env: object) -> bool:
    return _MODULE in sys.modules and isinstance(env, sys.modules[_MODULE].MiniGridEnv)


class MinigridSimulator(Simulator):
    """Its states leave out the clock, and the walls that stood when it was made, after a reset."""

    def __init__(self, layers: Sequence[Any]) -> None:
        *wrappers, self._bare = layers
        self.skips_observations = all(map(only_changes_observations, wrappers))
        self._grid = self._bare.grid
        self._walls = [cell if cell and cell.type == "wall" else None for cell in self._grid.grid]
        super().__init__([self._bare] if self.skips_observations else layers)
        self._fixed |= _CONSTANTS
        self.clock_limit = self._bare.max_steps
        self.action_names = tuple(action.name for action in self._bare.actions)

    def set_clock(self, steps: int) -> None:
        self._bare.step_count = steps

    @contextmanager
    def unobserved(self) -> Iterator[None]:
        """Drawing the agent's view is nine tenths of a step."""
        if not self.skips_observations:
            yield
            return
        view = self._bare.gen_obs()
        self._bare.gen_obs = lambda *_: dict(view)
        try:
            yield
        finally:
            del self._bare.gen_obs

    def state(self) -> Attributes:
        state = super().state()
        cells = zip(state[-1]["grid"].grid, self._walls, strict=True)
        changed = {place: cell for place, (cell, wall) in enumerate(cells) if cell is not wall}
        state[-1].update(grid=changed, step_count=0)
        return state

    def put(self, state: Attributes) -> None:
        self._grid.grid = cells = self._walls.copy()
        for place, cell in state[-1]["grid"].items():
            cells[place] = cell
        state[-1]["grid"] = self._grid
        super().put(state)

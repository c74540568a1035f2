"""A grid world's steps in words."""

from dataclasses import dataclass

from dp_envs.envs.grid_world.terrain import Terrain
from dp_envs.layouts.grid import MOVE_LABELS, STEPS, Cell, Move
from dp_envs.layouts.moment import Moment
from dp_envs.narration.grid import GridNarrator
from dp_envs.narration.wording import signed


@dataclass(frozen=True, kw_only=True)
class WorldNarrator(GridNarrator):
    terrain: Terrain
    bump_reward: float

    def symbol(self, state: int) -> str:
        if state in self.terrain.exits:
            return signed(self.terrain.exits[state])
        return "J" if state in self.terrain.jumps else super().symbol(state)

    def collided(self, moment: Moment) -> bool:
        """A bump shows only where it has a reward of its own."""
        moved = moment.action is not None and not moment.terminated
        jumped = moment.previous_state in self.terrain.jumps
        return moved and not jumped and moment.reward == self.bump_reward != -self.step_cost

    def _event(self, moment: Moment, before: int, action: int) -> str:
        terrain, move = self.terrain, self.action_name(action)
        if terrain.marks[before] == Cell.OBSTACLE:
            return "Inside a wall"
        if before in terrain.exits:
            return f"Left by the exit at {self.state_name(before)}"
        if before in terrain.jumps:
            return f"Jumped to {self.state_name(moment.state)}"
        if self.collided(moment):
            return f"Tried {move}: bumped"
        if moment.state == before:
            return f"Tried {move}: stayed"
        (row, column), (to_row, to_column) = (
            divmod(state, terrain.shape[1]) for state in (before, moment.state)
        )
        step = to_row - row, to_column - column
        if step == STEPS[Move(action)]:
            return f"Moved {move}"
        if terrain.wind[column]:
            return f"Tried {move}: blown to {self.state_name(moment.state)}"
        return f"Tried {move}: slipped {MOVE_LABELS[list(STEPS.values()).index(step)]}"

"""The robot's steps in words."""

from dp_envs.layouts.grid import Cell
from dp_envs.layouts.moment import Moment
from dp_envs.narration.grid import GridNarrator


class RoomNarrator(GridNarrator):
    def collided(self, moment: Moment) -> bool:
        if self.layout.marks[moment.state] == Cell.OBSTACLE:
            return True
        stayed = moment.state == moment.previous_state and not moment.terminated
        return stayed and moment.reward != -self.step_cost

    def _event(self, moment: Moment, before: int, action: int) -> str:
        cell = Cell(self.layout.marks[moment.state])
        if cell is Cell.OBSTACLE:
            return "Skidded and crashed"
        if cell in self.cell_rewards:
            return f"Reached the {cell.name.lower()}"
        if self.collided(moment):
            return f"Tried {self.action_name(action)}: hit an obstacle"
        return super()._event(moment, before, action)

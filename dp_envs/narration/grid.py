"""A robot on any grid, in words."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from dp_envs.layouts.grid import around
from dp_envs.layouts.layout import GridLayout
from dp_envs.layouts.moment import Moment
from dp_envs.narration.narrator import Narrator

_MOST_CELLS = 40


@dataclass(frozen=True)
class GridNarrator(Narrator):
    """Tells of a model whose layout is a grid.

    Attributes:
        step_cost: What every step costs.
        cell_rewards: What entering a cell pays, by its mark.
    """

    step_cost: float
    cell_rewards: Mapping[str, float] = field(default_factory=dict)

    @property
    def layout(self) -> GridLayout:
        assert isinstance(self.mdp.layout, GridLayout)
        return self.mdp.layout

    def diagram(self, moment: Moment) -> str:
        """The marks, with an @ for the robot. Of a large grid, only the part around it."""
        marks, (height, width) = self.layout.marks, self.layout.shape
        row, column = divmod(moment.state, width)
        starts = range(0, len(marks), width)[::-1][around(height - 1 - row, height, _MOST_CELLS)]
        columns = range(width)[around(column, width, _MOST_CELLS)]
        lines = [
            " ".join("@" if start + x == moment.state else marks[start + x] for x in columns)
            for start in starts
        ]
        if max(height, width) > _MOST_CELLS:
            lines.append(f"(around row {row}, column {column} of {height} by {width})")
        return "\n".join(lines)

    def collided(self, moment: Moment) -> bool:
        """Whether the last step hit something."""
        return False

    def _event(self, moment: Moment, before: int, action: int) -> str:
        if moment.terminated:
            return "Reached a goal"
        move = self.action_name(action)
        if moment.state == before:
            return f"Tried {move}: stayed"
        went_forwards = (moment.state > before) == (move in ("up", "right"))
        return f"Moved {move}" if went_forwards else f"Tried {move}: skidded back"

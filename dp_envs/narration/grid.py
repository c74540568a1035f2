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
        starts = range(0, len(marks), width)[:: 1 if self.layout.starts_at_top else -1]
        starts = starts[around(starts.index(row * width), height, _MOST_CELLS)]
        columns = range(width)[around(column, width, _MOST_CELLS)]
        rows = [[self.symbol(start + x) for x in columns] for start in starts]
        size = max(len(symbol) for symbols in rows for symbol in symbols)
        rows[starts.index(row * width)][columns.index(column)] = "@"
        lines = [" ".join(symbol.rjust(size) for symbol in symbols) for symbols in rows]
        if max(height, width) > _MOST_CELLS:
            lines.append(f"(around row {row}, column {column} of {height} by {width})")
        return "\n".join(lines)

    def symbol(self, state: int) -> str:
        """What the diagram shows in the cell of `state`."""
        return self.layout.marks[state]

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

"""A robot on any grid, drawn from the marks of its layout."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from pygame import Rect, Surface

from dp_envs.layouts.grid import Cell, Landmark
from dp_envs.layouts.moment import Moment
from dp_envs.narration.grid import GridNarrator
from dp_envs.narration.wording import signed
from dp_envs.rendering import palette, sprites
from dp_envs.rendering.grid import Grid
from dp_envs.rendering.palette import BLUE, GREEN, INK, MUTED, SKY, SLATE, VERMILION, WHITE, mix
from dp_envs.rendering.scene import Scene
from dp_envs.rendering.shapes import draw_panel, square
from dp_envs.rendering.text import draw_text
from dp_envs.support.arrays import Flags

Sprite = Callable[[Surface, Rect], None]

# Each mark's sprite, and its colour where cells are too small for one. Hazards are slate.
FURNITURE: dict[Cell | Landmark, tuple[Sprite, palette.Colour]] = {
    Cell.OBSTACLE: (sprites.obstacle, SLATE),
    Cell.START: (sprites.start, SKY),
    Cell.CHARGER: (sprites.charger, GREEN),
    Cell.RUBBISH: (sprites.rubbish, VERMILION),
    Landmark.GOAL: (sprites.flag, GREEN),
    Landmark.HOLE: (sprites.hole, SLATE),
    Landmark.CLIFF: (sprites.cliff, SLATE),
}
_ENDINGS = Cell.CHARGER, Cell.RUBBISH, Landmark.GOAL, Landmark.HOLE
_MARKER_SIZE = 36
_MOST_MARKERS = 20
_LEGEND_PITCH = 104


class LegendEntry(NamedTuple):
    draw: Sprite
    name: str
    note: str


def draw_marks(surface: Surface, grid: Grid, mark: Cell | Landmark, present: Flags) -> None:
    """Draw a mark's sprite in the flagged cells. Among tiny cells, only a few goals get one."""
    draw, colour = FURNITURE[mark]
    if not grid.tiny or (colour != SLATE and present.sum() <= _MOST_MARKERS):
        for cell in np.flatnonzero(present).tolist():
            draw(surface, _place(surface, grid, cell))


def _place(surface: Surface, grid: Grid, cell: int) -> Rect:
    """Where a sprite goes: its cell, or a ring drawn here if the cell is too small to see."""
    rect = grid.cell_rect(cell)
    if not grid.tiny:
        return rect
    sprites.ring(surface, square(rect.center, _MARKER_SIZE), INK)
    return square(rect.center, _MARKER_SIZE - 8)


class GridScene(Scene[GridNarrator]):
    """A robot on a grid, with a legend beside it.

    Args:
        narrator: Supplies the layout, the rewards for the legend, and the words.

    Attributes:
        grid: Where each cell lies on the screen.
    """

    def __init__(self, narrator: GridNarrator) -> None:
        super().__init__(narrator)
        self.grid = Grid(narrator.layout.shape, Rect(44, 84, 624, 546))

    def cell_rect(self, state: int) -> Rect:
        """The pixels of the cell of `state`, whichever way up its rows are numbered."""
        return self.grid.cell_rect(self._cell_of(state))

    def _cell_of(self, state: int) -> int:
        """The number that `grid`, which counts from the bottom, has for a state's cell."""
        if not self.narrator.layout.starts_at_top:
            return state
        row, column = divmod(state, self.grid.columns)
        return (self.grid.rows - 1 - row) * self.grid.columns + column

    def _draw_scenery(self, surface: Surface) -> None:
        layout = self.narrator.layout
        states = layout.cells().ravel()
        colours = np.full((len(layout.marks), 3), 255, np.uint8)
        for mark, (_, colour) in FURNITURE.items():
            colours[layout.marked(mark)] = colour if self.grid.tiny else mix(colour, WHITE, 0.85)
        draw_panel(surface, self.grid.rect.inflate(12, 12), INK, 8)
        self.grid.fill(surface, colours[states])
        self.grid.draw_lines(surface)
        self._draw_floor(surface)
        for mark in FURNITURE:
            draw_marks(surface, self.grid, mark, layout.marked(mark)[states])
        self._draw_legend(surface)

    def _draw_floor(self, surface: Surface) -> None:
        """Draw what lies under the marks."""

    def _legend(self) -> list[LegendEntry]:
        cost, rewards = self.narrator.step_cost, self.narrator.cell_rewards
        robot = LegendEntry(sprites.robot, "Robot", f"{signed(-cost)} a step" if cost else "")
        entries = [
            LegendEntry(draw, mark.name.title(), signed(rewards[mark]) if mark in rewards else "")
            for mark, (draw, _) in reversed(FURNITURE.items())
            if mark in self.narrator.layout.marks
        ]
        return [robot, *entries]

    def _draw_legend(self, surface: Surface) -> None:
        entries = self._legend()
        pitch = min(_LEGEND_PITCH, self.stage.height // len(entries))
        for number, (draw, name, note) in enumerate(entries):
            y = self.stage.centery + pitch * number - pitch * (len(entries) - 1) // 2
            draw(surface, square((740, y), min(80, pitch - 8)))
            top = y - 16 * bool(note)
            draw_text(surface, name, (792, top), 28, anchor="midleft", max_width=150)
            draw_text(surface, note, (792, y + 18), 26, MUTED, anchor="midleft", max_width=150)

    def _draw_moment(self, surface: Surface, moment: Moment) -> None:
        layout = self.narrator.layout
        place = _place(surface, self.grid, self._cell_of(moment.state))
        if self.narrator.collided(moment):
            sprites.burst(surface, place)
            place = place.scale_by(0.7)
        elif layout.marks[moment.state] in _ENDINGS and not self.grid.tiny:
            # Smaller and in a corner, so that what it has reached still shows.
            place = place.scale_by(0.62).move_to(bottomright=place.bottomright)
            sprites.ring(surface, place, BLUE)
            place = place.scale_by(0.8)
        sprites.robot(
            surface, place, None if moment.action is None else layout.moves[moment.action]
        )

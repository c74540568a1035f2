"""A grid world as a heat map, with numbers and an arrow for every best move."""

import re

import numpy as np
import pygame
from pygame import Rect, Surface, Vector2

from dp_envs import Cell
from dp_envs.layouts.layout import GridLayout
from dp_envs.rendering import draw_arrow, draw_panel, draw_text, sprites
from dp_envs.rendering.grid_scene import FURNITURE, draw_marks
from dp_envs.rendering.palette import (
    INK,
    LINE,
    SLATE,
    WHITE,
    Colour,
    mix,
    readable_on,
)
from dp_envs.rendering.shapes import square
from dp_envs.support.arrays import Flags, Ints
from dp_planners.viewer.content.sheet import Sheet, short
from dp_planners.viewer.drawing.colours import LEGEND_HEIGHT, Scale, as_colour
from dp_planners.viewer.drawing.panel import BoardPanel

_GREY = mix(SLATE, WHITE, 0.35)
_MARKS = [mark for mark in FURNITURE if mark is not Cell.START]
# The smallest cells, in pixels, that have room for each thing.
_FOR_NUMBERS, _FOR_Q_NUMBERS, _ROOMY = 44, 56, 90
_SAMPLE_PITCH = 38


class GridPanel(BoardPanel):
    def __init__(
        self,
        layout: GridLayout,
        area: Rect,
        *,
        q: bool = False,
        with_values: bool = True,
        cells: Ints | None = None,
    ) -> None:
        board = area.inflate(-4, -4)
        board.height -= LEGEND_HEIGHT * with_values
        super().__init__(layout.cells() if cells is None else cells, board)
        self._layout, self._with_values = layout, with_values
        self._q = q and not self.grid.tiny
        self._headings = [Vector2(sprites.HEADINGS[move]) for move in layout.moves]
        self._walkable = layout.walkable()
        self._legend = area.inflate(-8, 0)
        self._legend.bottom = min(area.bottom, self.grid.rect.bottom + LEGEND_HEIGHT + 8)

    def draw(self, surface: Surface, sheet: Sheet) -> None:
        scale = self.draw_cells(surface, sheet)
        if not self._with_values:
            return
        if self._q:
            boxed = self.grid.cell_size >= _FOR_Q_NUMBERS
            scale.draw_legend(surface, self._legend, "Q", f"{'Boxes' if boxed else 'Arrows'}: best")
        else:
            note = "Arrows: a sample of best moves" if self.grid.tiny else "Arrows: best moves"
            scale.draw_legend(surface, self._legend, "V", note)

    def draw_cells(self, surface: Surface, sheet: Sheet) -> Scale:
        """Draw the grid alone, and return the scale of its colours."""
        visible = self.cells[self._walkable[self.cells]]
        scale = Scale.of((sheet.q_values if self._q else sheet.values)[visible])
        colours = scale.colours(sheet.values)
        if self._q or not self._with_values:
            colours[:] = WHITE
        tiny, marked = self.grid.tiny, self._layout.marked
        for mark in _MARKS:
            colour = FURNITURE[mark][1] if tiny else WHITE
            colours[marked(mark)] = _GREY if colour == SLATE else colour
        self.fill(surface, colours)
        if tiny:
            self._draw_sample(surface, sheet)
        elif self._q:
            shades = scale.colours(sheet.q_values)
            for state, cell in self.places(self._walkable):
                self._draw_q(surface, cell, sheet, state, shades[state])
        else:
            for state, cell in self.places(self._walkable):
                self._draw_v(surface, cell, sheet, state, readable_on(as_colour(colours[state])))
        self.grid.draw_lines(surface, INK if self._q else LINE)
        for mark in _MARKS:
            draw_marks(surface, self.grid, mark, marked(mark)[self.cells.ravel()])
        if not tiny and not self._q:
            for _, cell in self.places(marked(Cell.START)):
                sprites.start(surface, cell.scale_by(0.34).move_to(bottomleft=cell.bottomleft))
        return scale

    def clear(self, surface: Surface, state: int) -> None:
        """Blank a floor cell, for the agent to stand on."""
        if self._walkable[state] and (cell := self.rect_of(state)):
            surface.fill(WHITE, cell.inflate(-2, -2))

    def draw_agent(self, surface: Surface, state: int) -> None:
        if cell := self.rect_of(state):
            place = square(cell.center, max(0.8 * cell.width, 36))
            if self._q and cell.width >= _FOR_Q_NUMBERS:
                # In a corner, so that the numbers being chosen among still show.
                self.draw_outline(surface, state)
                x = cell.left if cell.left > self.grid.rect.left else cell.right
                y = cell.top if cell.top > self.grid.rect.top else cell.bottom
                place = square((x, y), 0.46 * cell.width)
            else:
                self.clear(surface, state)
            sprites.ring(surface, place, INK)
            sprites.robot(surface, place.scale_by(0.8))

    def _draw_v(self, surface: Surface, cell: Rect, sheet: Sheet, state: int, ink: Colour) -> None:
        side, centre = cell.width, Vector2(cell.center)
        if not self._with_values or side < _FOR_NUMBERS:
            self._draw_arrows(surface, centre, 0.4 * side, sheet.best[state], ink)
            return
        text = short(sheet.values[state], 6 if side >= _ROOMY else 5)
        size = max(round(0.25 * side), 17 if side < 56 else 19)
        draw_text(surface, text, (centre.x, centre.y - 0.28 * side), size, ink, max_width=side - 4)
        self._draw_arrows(
            surface, centre + Vector2(0, 0.16 * side), 0.28 * side, sheet.best[state], ink
        )

    def _draw_arrows(
        self, surface: Surface, centre: Vector2, reach: float, best: Flags, ink: Colour
    ) -> None:
        headings = [self._headings[action] for action in np.flatnonzero(best)]
        alone = len(headings) == 1
        width = max(2, round(reach * (0.26 if alone else 0.19)))
        for heading in headings:
            tail = centre - heading * (0.85 * reach if alone else width / 2)
            tip = centre + heading * reach * (0.85 if alone else 1)
            draw_arrow(surface, tuple(tail), tuple(tip), ink, width)

    def _draw_q(
        self, surface: Surface, cell: Rect, sheet: Sheet, state: int, shades: np.ndarray
    ) -> None:
        side, centre = cell.width, Vector2(cell.center)
        actions = np.flatnonzero(sheet.legal[state]).tolist()
        for action in actions:
            edge = self._headings[action] * side / 2
            wedge = [centre, centre + edge + edge.rotate(90), centre + edge - edge.rotate(90)]
            pygame.draw.polygon(surface, as_colour(shades[action]), wedge)
        pygame.draw.aaline(surface, LINE, cell.topleft, cell.bottomright)
        pygame.draw.aaline(surface, LINE, cell.bottomleft, cell.topright)
        if side < _FOR_Q_NUMBERS:
            self._draw_arrows(surface, centre, 0.3 * side, sheet.best[state], INK)
            return
        size = max(round(0.17 * side), 14)
        for action in actions:
            heading, ink = self._headings[action], readable_on(as_colour(shades[action]))
            place = centre.x + 0.26 * side * heading.x, centre.y + 0.35 * side * heading.y
            box = Rect(0, 0, 0.47 * side, size + 4).move_to(center=place)
            if sheet.best[state, action]:
                draw_panel(surface, box, INK, 5)
                ink = WHITE
            value = sheet.q_values[state, action]
            text = short(value, 4 + (side >= 150) + int(value < 0 and side >= _ROOMY))
            if side < _ROOMY:
                # Without its leading zero, a number has room to be larger.
                text = re.sub(r"^(-?)0\.", r"\1.", text)
            height = max(size, 17) if len(text) <= 3 else size
            draw_text(surface, text, place, height, ink, max_width=box.width - 2)

    def _draw_sample(self, surface: Surface, sheet: Sheet) -> None:
        rows, columns = (
            ((np.arange(count) + 0.5) * length / count).astype(int)
            for length in self.grid.shape
            for count in [max(int(length * self.grid.cell_size / _SAMPLE_PITCH), 1)]
        )
        for place in (rows[:, None] * self.grid.columns + columns).flat:
            state, centre = self.cells.flat[place], self.grid.cell_rect(place).center
            undecided = (sheet.best[state] == sheet.legal[state]).all()
            if self._walkable[state] and not undecided:
                first = np.arange(len(self._headings)) == sheet.best[state].argmax()
                self._draw_arrows(surface, Vector2(centre), 15, first, INK)

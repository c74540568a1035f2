"""Values and actions over two amounts, such as the cars at A and the cars at B."""

from abc import abstractmethod

import numpy as np
import pygame
from pygame import Rect, Surface

from dp_envs.layouts.layout import PlaneLayout
from dp_envs.rendering import draw_text
from dp_envs.rendering.palette import INK, LINE, MUTED, readable_on
from dp_planners.viewer.content.sheet import Sheet, short
from dp_planners.viewer.drawing.colours import LEGEND_HEIGHT, Scale, as_colour
from dp_planners.viewer.drawing.panel import BoardPanel, spaced

_FOR_NUMBERS = 34


class PlanePanel(BoardPanel):
    def __init__(self, layout: PlaneLayout, area: Rect, title: str) -> None:
        board = Rect(area.left + 34, area.top + 60, area.width - 42, area.height - 116)
        board.height -= LEGEND_HEIGHT
        super().__init__(layout.cells(), board)
        self._layout, self._title, self._area = layout, title, area

    def draw(self, surface: Surface, sheet: Sheet) -> None:
        scale, grid, frame = self._draw_cells(surface, sheet), self.grid, self.grid.rect
        width = self._area.width
        draw_text(surface, self._title, (self._area.centerx, frame.top - 46), 24, max_width=width)
        upwards, across = self._layout.axes
        draw_text(surface, upwards, (frame.left - 28, frame.top - 18), 20, MUTED, anchor="midleft")
        draw_text(surface, across, (frame.centerx, frame.bottom + 42), 20, MUTED)
        for row in spaced(range(grid.rows), frame.height, 44):
            y = grid.cell_rect(row * grid.columns).centery
            draw_text(surface, str(row), (frame.left - 7, y), 20, anchor="midright", max_width=30)
        for column in spaced(range(grid.columns), frame.width, 50):
            draw_text(surface, str(column), (grid.cell_rect(column).centerx, frame.bottom + 17), 20)
        if scale:
            foot = frame.bottom + 56 + LEGEND_HEIGHT
            scale.draw_legend(surface, self._area.inflate(-24, 0).move_to(bottom=foot))

    @abstractmethod
    def _draw_cells(self, surface: Surface, sheet: Sheet) -> Scale | None: ...


class ValuePlane(PlanePanel):
    def _draw_cells(self, surface: Surface, sheet: Sheet) -> Scale:
        scale = Scale.of(sheet.values)
        colours = scale.colours(sheet.values)
        self.fill(surface, colours)
        if self.grid.cell_size >= _FOR_NUMBERS:
            for state, cell in self.places():
                ink, text = readable_on(as_colour(colours[state])), short(sheet.values[state], 4)
                draw_text(
                    surface, text, cell.center, min(cell.w // 2, 26), ink, max_width=cell.w - 4
                )
        return scale


class PolicyPlane(PlanePanel):
    """Regions of one best action, outlined and named as in Sutton and Barto's figure 4.2."""

    def _draw_cells(self, surface: Surface, sheet: Sheet) -> Scale | None:
        layout = self._layout
        amounts = np.arange(len(layout.actions)) - (layout.idle_action or 0)
        scale = Scale.of(amounts)
        # Of tied actions, show the smallest move.
        chosen = np.where(sheet.best, np.abs(amounts), np.inf).argmin(axis=1)
        colours = scale.colours(amounts[chosen])
        self.fill(surface, colours)
        actions = chosen[self.cells]
        if self.grid.cell_size >= 4:
            self._draw_borders(surface, actions)
        tied = (sheet.best.sum(axis=1) > 1) & (self.grid.cell_size >= 8)
        for _, cell in self.places(tied):
            pygame.draw.circle(surface, MUTED, (cell.right - 4, cell.top + 4), 2)
        self._draw_names(surface, actions, scale.colours(amounts))
        return scale if layout.idle_action is not None else None

    def _draw_borders(self, surface: Surface, actions: np.ndarray) -> None:
        for axis in (0, 1):
            for row, column in np.argwhere(np.diff(actions, axis=axis)):
                cell = self.grid.cell_rect(row * self.grid.columns + column)
                start = cell.bottomright if axis else cell.topleft
                pygame.draw.line(surface, INK, start, cell.topright)

    def _draw_names(self, surface: Surface, actions: np.ndarray, colours: np.ndarray) -> None:
        """Name each region once, as near to its middle as the other names allow."""
        taken: list[Rect] = []
        kinds, sizes = np.unique(actions, return_counts=True)
        for action in kinds[sizes.argsort()].tolist():
            points = np.argwhere(actions == action)
            order = ((points - points.mean(axis=0)) ** 2).sum(axis=1).argsort()
            name, colour = self._layout.action_name(action), as_colour(colours[action])
            for row, column in points[order[:400]]:
                centre = self.grid.cell_rect(row * self.grid.columns + column).center
                box = Rect(0, 0, min(12 * len(name) + 4, 110), 20).move_to(center=centre)
                box.clamp_ip(self.grid.rect)
                if box.collidelist(taken) < 0:
                    taken.append(box.inflate(4, 4))
                    draw_text(surface, name, box.center, 19, readable_on(colour), max_width=box.w)
                    break


class QPlane(BoardPanel):
    """One action's Q values, on a scale that is shared with the other actions."""

    def __init__(self, layout: PlaneLayout, area: Rect, action: int, legend: Rect | None) -> None:
        super().__init__(layout.cells(), Rect(area.left, area.top + 26, area.w, area.h - 32))
        self._layout, self._action, self._legend = layout, action, legend

    def draw(self, surface: Surface, sheet: Sheet) -> None:
        scale, frame = Scale.of(sheet.q_values), self.grid.rect
        colours = scale.colours(sheet.q_values[:, self._action])
        colours[~sheet.legal[:, self._action]] = LINE
        self.fill(surface, colours)
        for _, cell in self.places(sheet.best[:, self._action] & (self.grid.cell_size >= 2)):
            surface.fill(INK, cell.scale_by(0.5))
        name = self._layout.action_name(self._action)
        draw_text(surface, name, (frame.centerx, frame.top - 14), 20, max_width=frame.width)
        if self._legend:
            upwards, across = self._layout.axes
            note = f"Up: {upwards}. Across: {across}. Dots: best"
            scale.draw_legend(surface, self._legend, "Q", note)

"""Any model, as a table by its labels."""

import numpy as np
import pygame
from pygame import Rect, Surface

from dp_envs.layouts.layout import Layout
from dp_envs.rendering import draw_panel, draw_text
from dp_envs.rendering.palette import INK, LINE, MUTED, WHITE, Colour, readable_on
from dp_envs.rendering.shapes import Point
from dp_planners.viewer.content.sheet import Sheet, short
from dp_planners.viewer.drawing.colours import LEGEND_HEIGHT, Scale
from dp_planners.viewer.drawing.panel import Panel
from dp_planners.viewer.text.tables import action_names

_ROW_HEIGHT = 34
_NARROWEST_COLUMN = 84


def rows_that_fit(area: Rect) -> int:
    return max((area.height - LEGEND_HEIGHT) // _ROW_HEIGHT - 1, 1)


class Listing(Panel):
    """The page of states that holds `focus`."""

    def __init__(self, layout: Layout, area: Rect, *, q: bool, focus: int) -> None:
        self._layout, self._area, self._q = layout, area, q
        size = rows_that_fit(area)
        self._states = range(len(layout.states))[focus // size * size :][:size]

    def draw(self, surface: Surface, sheet: Sheet) -> None:
        layout, area = self._layout, self._area
        header = Rect(area.topleft, (area.width, _ROW_HEIGHT))
        table = header.union(self._row(self._states[-1]))
        draw_panel(surface, table, WHITE, 8)
        label_width = area.width * (30 if self._q and len(layout.actions) > 4 else 38) // 100
        most = max((area.width - label_width) // _NARROWEST_COLUMN, 1)
        # Where there are too many actions, those that are best on this page come first.
        popularity = sheet.best[self._states].sum(axis=0)
        actions = sorted(np.argsort(-popularity, kind="stable")[:most].tolist())
        headings = [layout.action_name(action) for action in actions] if self._q else ["V"]
        width = (area.width - label_width) // (len(headings) if self._q else 3)
        scale = Scale.of(sheet.q_values if self._q else sheet.values)

        def cell(row: Rect, column: int) -> Rect:
            return Rect(row.left + label_width + column * width, row.top, width, row.height)

        def write_beside(row: Rect, label: str, best: str, ink: Colour) -> None:
            _write(surface, Rect(row.topleft, (label_width, row.height)), label, ink)
            if not self._q:
                _write(surface, cell(row, 1).union(cell(row, 2)), best, ink)

        write_beside(header, layout.state_heading.capitalize(), "Best actions", MUTED)
        for column, heading in enumerate(headings):
            draw_text(surface, heading, cell(header, column).center, 22, MUTED, max_width=width - 6)
        for state in self._states:
            row = self._row(state)
            surface.fill(LINE, (row.left, row.top, row.width, 1))
            best = action_names(layout, sheet.best[state])
            write_beside(row, layout.state_name(state), best, INK)
            if not self._q:
                _draw_number(surface, cell(row, 0), sheet.values[state], scale, boxed=False)
                continue
            for column, action in enumerate(actions):
                if sheet.legal[state, action]:
                    value, boxed = sheet.q_values[state, action], sheet.best[state, action]
                    _draw_number(surface, cell(row, column), value, scale, boxed)
        counts = [("states", len(self._states), len(layout.states))]
        counts += [("actions", len(actions), len(layout.actions))] if self._q else []
        notes = [f"{shown} of {whole:,} {kind}" for kind, shown, whole in counts if shown < whole]
        notes += ["Boxes: best"] if self._q else []
        legend = area.move_to(bottom=table.bottom + LEGEND_HEIGHT)
        scale.draw_legend(surface, legend, "Q" if self._q else "V", ". ".join(notes))

    def rect_of(self, state: int) -> Rect | None:
        return self._row(state) if state in self._states else None

    def state_at(self, point: Point) -> int | None:
        return next((state for state in self._states if self._row(state).collidepoint(point)), None)

    def _row(self, state: int) -> Rect:
        top = self._area.top + _ROW_HEIGHT * (1 + state - self._states.start)
        return Rect(self._area.left, top, self._area.width, _ROW_HEIGHT)


def _write(surface: Surface, cell: Rect, text: str, ink: Colour) -> None:
    place = cell.left + 14, cell.centery
    draw_text(surface, text, place, 22, ink, anchor="midleft", max_width=cell.width - 20)


def _draw_number(surface: Surface, cell: Rect, value: float, scale: Scale, boxed: bool) -> None:
    cell, colour = cell.inflate(-4, -3).move(0, 1), scale.colour(value)
    surface.fill(colour, cell)
    if boxed:
        pygame.draw.rect(surface, INK, cell, 3)
    draw_text(surface, short(value, 7), cell.center, 22, readable_on(colour), max_width=cell.w - 8)

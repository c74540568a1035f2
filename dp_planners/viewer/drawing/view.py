"""Chooses and places the panels that make a problem's natural picture."""

import math

from pygame import Rect

from dp_envs.layouts.grid import around
from dp_envs.layouts.layout import GridLayout, Layout, LineLayout, PlaneLayout
from dp_planners.viewer.drawing.bars import SERIES_COLOURS, ActionChart, QBars, QChart, ValueBars
from dp_planners.viewer.drawing.colours import LEGEND_HEIGHT
from dp_planners.viewer.drawing.grid import GridPanel
from dp_planners.viewer.drawing.listing import Listing, rows_that_fit
from dp_planners.viewer.drawing.panel import Panel
from dp_planners.viewer.drawing.plane import PolicyPlane, QPlane, ValuePlane

_MOST_Q_PLANES = 24


def panels(
    layout: Layout, area: Rect, *, q: bool = False, focus: int = 0, span: int | None = None
) -> list[Panel]:
    """The whole picture. Where only a part is shown, `focus` is a state in that part.

    `span` limits a grid to that many cells each way.
    """
    if isinstance(layout, GridLayout):
        cells = layout.cells()
        if span is not None:
            (row,), (column,) = (cells == focus).nonzero()
            rows, columns = layout.shape
            cells = cells[around(row, rows, span), around(column, columns, span)]
        return [GridPanel(layout, area, q=q, cells=cells)]
    if isinstance(layout, PlaneLayout) and not q:
        left, right = tiles(area, 1, 2)
        return [policy_panel(layout, left), value_panel(layout, right)]
    if isinstance(layout, PlaneLayout) and len(layout.actions) <= _MOST_Q_PLANES:
        return _q_planes(layout, area)
    if isinstance(layout, LineLayout):
        few = len(layout.actions) <= len(SERIES_COLOURS)
        if q and not few:
            return [QChart(layout, area, f"Q of each {layout.action_axis}")]
        top, bottom = _split(area, 0.7 if few else 0.45)
        bars = QBars(layout, top, "Q") if q else value_panel(layout, top)
        return [bars, policy_panel(layout, bottom)]
    if len(layout.states) <= rows_that_fit(area):
        return [Listing(layout, area, q=q, focus=focus)]
    top, bottom = _split(area, 0.32)
    return [value_panel(layout, top), Listing(layout, bottom, q=q, focus=focus)]


def policy_panel(layout: Layout, area: Rect, focus: int = 0) -> Panel:
    if isinstance(layout, GridLayout):
        return GridPanel(layout, area, with_values=False)
    if isinstance(layout, PlaneLayout):
        return PolicyPlane(layout, area, layout.action_axis[0].upper() + layout.action_axis[1:])
    if isinstance(layout, LineLayout):
        height = min(area.height, ActionChart.foot + 70 * len(layout.actions))
        area = area.move_to(height=height, center=area.center)
        return ActionChart(layout, area, f"Best {layout.action_axis}")
    return Listing(layout, area, q=False, focus=focus)


def value_panel(layout: Layout, area: Rect) -> Panel:
    if isinstance(layout, GridLayout):
        return GridPanel(layout, area)
    if isinstance(layout, PlaneLayout):
        return ValuePlane(layout, area, "Value")
    return ValueBars(layout, area, "Value")


def tiles(area: Rect, rows: int, columns: int) -> list[Rect]:
    width, height = area.width // columns, area.height // rows
    return [
        Rect(area.left + column * width, area.top + row * height, width, height)
        for row in range(rows)
        for column in range(columns)
    ]


def _split(area: Rect, share: float) -> tuple[Rect, Rect]:
    top = area.move_to(height=round(area.height * share))
    return top, Rect(area.left, top.bottom + 4, area.width, area.height - top.height - 4)


def _q_planes(layout: PlaneLayout, area: Rect) -> list[Panel]:
    count = len(layout.actions)
    columns = math.ceil(math.sqrt(count * 4 / 3))
    board = area.move_to(height=area.height - LEGEND_HEIGHT)
    places = tiles(board, math.ceil(count / columns), columns)[:count]
    return [
        QPlane(layout, place.inflate(-10, 0), action, None if action else area)
        for action, place in enumerate(places)
    ]

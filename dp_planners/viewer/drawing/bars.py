"""Values and actions against one amount, such as a total or a capital."""

import math

import numpy as np
import pygame
from pygame import Rect, Surface

from dp_envs.layouts.layout import Layout, LineLayout
from dp_envs.rendering import draw_text
from dp_envs.rendering.palette import BLUE, INK, LINE, MUTED, ORANGE, SLATE, VERMILION, WHITE
from dp_envs.rendering.shapes import Point, square
from dp_planners.viewer.content.sheet import Sheet, short
from dp_planners.viewer.drawing.colours import LEGEND_HEIGHT, Scale, tick
from dp_planners.viewer.drawing.panel import Panel, spaced

SERIES_COLOURS = (ORANGE, BLUE, INK)
_FOR_NUMBERS = 34


class Chart(Panel):
    """A panel with a column for each state in which the game is on."""

    foot = 66

    def __init__(self, layout: Layout, area: Rect, title: str) -> None:
        self._layout, self._area, self._title = layout, area, title
        self._states, self._axis = range(len(layout.states)), "state number"
        if isinstance(layout, LineLayout):
            self._states, self._axis = layout.live, layout.state_axis
        self.frame = Rect(area.left + 62, area.top + 34, area.width - 72, area.height - self.foot)

    def rect_of(self, state: int) -> Rect | None:
        return self._column(state) if state in self._states else None

    def state_at(self, point: Point) -> int | None:
        if not self.frame.collidepoint(point):
            return None
        return self._states[int(point[0] - self.frame.left) * len(self._states) // self.frame.w]

    def draw_outline(self, surface: Surface, state: int) -> None:
        if column := self.rect_of(state):
            # pygame floods far beyond a rounded outline that leaves no room inside.
            outline = column.inflate(max(4, 10 - column.width), 8)
            pygame.draw.rect(surface, VERMILION, outline, 3, 3)

    def _column(self, state: int) -> Rect:
        frame, place = self.frame, state - self._states.start
        left, right = (-(-frame.width * n // len(self._states)) for n in (place, place + 1))
        return Rect(frame.left + left, frame.top, max(right - left, 1), frame.height)

    def _sample(self) -> range:
        """The states, or as many as there are pixels for."""
        return self._states[:: math.ceil(len(self._states) / self.frame.width)]

    def _draw_frame(self, surface: Surface) -> Rect:
        """Returns the place of the title."""
        frame = self.frame
        surface.fill(WHITE, frame)
        pygame.draw.rect(surface, MUTED, frame.inflate(2, 2), 1)
        gap = 8 + 14 * len(str(self._states.stop))
        for state in spaced(self._states, frame.width, gap):
            place = self._column(state).centerx, frame.bottom + 16
            draw_text(surface, str(state), place, 20)
        title, corner = f"{self._title} by {self._axis}", (frame.left, frame.top - 18)
        return draw_text(surface, title, corner, 24, anchor="midleft", max_width=frame.width)

    def _draw_level(self, surface: Surface, y: int, name: str) -> None:
        draw_text(surface, name, (self.frame.left - 8, y), 20, anchor="midright", max_width=56)


class ValueBars(Chart):
    """A bar for each state's value, or with `q` for each of its few actions."""

    q = False

    def draw(self, surface: Surface, sheet: Sheet) -> None:
        title = self._draw_frame(surface)
        series = sheet.q_values if self.q else sheet.values[:, None]
        scale = Scale.of(np.append(series[self._states.start : self._states.stop], 0.0))
        low, high = scale.low, scale.high if scale.high > scale.low else 1.0
        inner = self.frame.inflate(0, -min(52, self.frame.height // 4))

        def height(value: float) -> int:
            return round(float(np.interp(value, (low, high), (inner.bottom, inner.top))))

        zero = height(0)
        for level in (low, high):
            if abs(height(level) - zero) > 20:
                surface.fill(LINE, (self.frame.left, height(level), self.frame.width, 1))
                self._draw_level(surface, height(level), tick(level))
        self._draw_level(surface, zero, "0")
        for state in self._sample():
            column = self._column(state)
            room = column.inflate(-(column.width // 5), 0)
            width = max(room.width // series.shape[1], 1)
            for number in np.flatnonzero(sheet.legal[state]).tolist() if self.q else (0,):
                value = series[state, number]
                colour = SERIES_COLOURS[number if self.q else int(value >= 0)]
                top, bottom = sorted((zero, height(value)))
                bar = (room.left + number * width, top, width, bottom - top)
                surface.fill(colour if np.isfinite(value) else SLATE, bar)
                if not self.q and column.width >= _FOR_NUMBERS:
                    place = column.centerx, top - 11 if value >= 0 else bottom + 12
                    draw_text(surface, short(value, 4), place, 18, max_width=column.width - 3)
        surface.fill(INK, (self.frame.left, zero, self.frame.width, 1))
        if self.q:
            self._draw_key(surface, title)

    def _draw_key(self, surface: Surface, last: Rect) -> None:
        for action, colour in zip(self._layout.actions, SERIES_COLOURS, strict=False):
            surface.fill(colour, swatch := square((last.right + 40, last.centery), 20))
            place = swatch.right + 8, swatch.centery
            last = draw_text(surface, str(action), place, 22, anchor="midleft", max_width=130)


class QBars(ValueBars):
    q = True


class ActionChart(Chart):
    """A mark for every best action of every state."""

    def draw(self, surface: Surface, sheet: Sheet) -> None:
        self._draw_frame(surface)
        self._draw_ground(surface, sheet)
        frame, count = self.frame, len(self._layout.actions)
        pitch = frame.height / count
        for action in spaced(range(count), frame.height, 34):
            y = round(frame.bottom - pitch * (action + 0.5))
            self._draw_level(surface, y, self._layout.action_name(action))
        radius = max(2, min(frame.width / len(self._states), pitch) * 0.42)
        for state in self._sample():
            actions = np.flatnonzero(sheet.best[state])
            for action in actions[:: math.ceil(count / frame.height)]:
                centre = self._column(state).centerx, frame.bottom - pitch * (action + 0.5)
                pygame.draw.aacircle(surface, INK, centre, min(radius, 12))

    def _draw_ground(self, surface: Surface, sheet: Sheet) -> None:
        count = len(self._layout.actions)
        for action in spaced(range(count), self.frame.height, 34):
            y = self.frame.bottom - self.frame.height * (action + 0.5) / count
            surface.fill(LINE, (self.frame.left, y, self.frame.width, 1))


class QChart(ActionChart):
    """The best actions, over a heat map of Q."""

    foot = Chart.foot + LEGEND_HEIGHT

    def _draw_ground(self, surface: Surface, sheet: Sheet) -> None:
        states = np.array(self._sample())
        scale = Scale.of(sheet.q_values[states])
        colours = scale.colours(sheet.q_values[states])
        colours[~sheet.legal[states]] = LINE
        image = pygame.surfarray.make_surface(colours[:, ::-1])
        surface.blit(pygame.transform.scale(image, self.frame.size), self.frame)
        scale.draw_legend(surface, self._area.inflate(-16, 0), "Q", "Dots: best. Grey: illegal")

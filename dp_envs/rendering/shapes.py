"""Smooth shapes. pygame's are jagged, so each is drawn large, scaled down and remembered."""

import math
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from typing import Any, Concatenate, ParamSpec

import pygame
from pygame import Rect, Surface, Vector2

from dp_envs.rendering.canvas import in_pixels
from dp_envs.rendering.palette import Colour

Point = Sequence[float]
Polygon = tuple[Colour, list[tuple[float, float]]]
Details = ParamSpec("Details")

_MAGNIFICATION = 4
_painters: dict[Callable[..., None], Callable[..., None]] = {}


class Pen:
    """Draws a sprite on the unit square, with (0, 0) at the top left.

    Args:
        size: The sprite's width and height in pixels.
    """

    def __init__(self, size: tuple[int, int]) -> None:
        self._size = size
        self._canvas = Surface(Vector2(size) * _MAGNIFICATION, pygame.SRCALPHA)
        self._scale = Vector2(self._canvas.size)

    def box(self, colour: Colour, area: Point, radius: float = 0.0) -> None:
        """Fill a rectangle.

        Args:
            colour: Red, green and blue, each from 0 to 255.
            area: Its left, top, width and height.
            radius: That of its corners, as a share of the sprite's shorter side.
        """
        corner = round(radius * min(self._scale))
        pygame.draw.rect(self._canvas, colour, self._rect(area), border_radius=corner)

    def oval(self, colour: Colour, area: Point) -> None:
        """Fill with `colour` the ellipse within `area`: left, top, width and height."""
        pygame.draw.ellipse(self._canvas, colour, self._rect(area))

    def disc(self, colour: Colour, centre: Point, radius: float) -> None:
        """Fill with `colour` the circle of `radius` around `centre`."""
        self.oval(colour, (centre[0] - radius, centre[1] - radius, 2 * radius, 2 * radius))

    def polygon(self, colour: Colour, points: Iterable[Point | Vector2]) -> None:
        """Fill with `colour` the shape whose corners are `points`."""
        pygame.draw.polygon(self._canvas, colour, [self._point(point) for point in points])

    def finish(self) -> Surface:
        """The picture. Averaging with clear black leaves its alpha premultiplied."""
        return pygame.transform.smoothscale(self._canvas, self._size)

    def _point(self, point: Point | Vector2) -> Vector2:
        return Vector2(point[0] * self._scale.x, point[1] * self._scale.y)

    def _rect(self, area: Point) -> Rect:
        return Rect(self._point(area[:2]), self._point(area[2:]))


class _Tracer(Pen):
    """Notes down the outline of each shape."""

    def __init__(self) -> None:
        self.polygons: list[Polygon] = []

    def box(self, colour: Colour, area: Point, radius: float = 0.0) -> None:
        radius = min(radius, area[2] / 2, area[3] / 2)
        self._rounded(colour, area, radius, radius)

    def oval(self, colour: Colour, area: Point) -> None:
        self._rounded(colour, area, area[2] / 2, area[3] / 2)

    def polygon(self, colour: Colour, points: Iterable[Point | Vector2]) -> None:
        self.polygons.append((colour, [(point[0], point[1]) for point in points]))

    def _rounded(self, colour: Colour, area: Point, across: float, down: float) -> None:
        left, top, width, height = area
        points = []
        for quarter, (right, low) in enumerate(((1, 1), (0, 1), (0, 0), (1, 0))):
            x, y = left + across + right * (width - 2 * across), top + down
            y += low * (height - 2 * down)
            turns = (Vector2(1, 0).rotate(90 * quarter + angle) for angle in range(0, 91, 10))
            points += [(x + across * turn.x, y + down * turn.y) for turn in turns]
        self.polygon(colour, points)


def sprite(
    paint: Callable[Concatenate[Pen, Details], None],
) -> Callable[Concatenate[Surface, Rect, Details], None]:
    """Turn `paint(pen, *details)` into `draw(surface, rect, *details)`, smooth at any size.

    Args:
        paint: Draws with a `Pen`. Its details must be hashable, since pictures are remembered.
    """

    @lru_cache(maxsize=256)
    def picture(size: tuple[int, int], *details: Any, **named: Any) -> Surface:
        pen = Pen(size)
        paint(pen, *details, **named)
        return pen.finish()

    def draw(
        surface: Surface, rect: Rect, /, *details: Details.args, **named: Details.kwargs
    ) -> None:
        rect = in_pixels(surface, rect)
        if rect.width > 0 and rect.height > 0:
            image = picture(rect.size, *details, **named)  # type: ignore[arg-type]
            surface.blit(image, rect, special_flags=pygame.BLEND_PREMULTIPLIED)

    draw.__name__, draw.__doc__ = paint.__name__, paint.__doc__
    _painters[draw] = paint
    return draw


def polygons_of(drawn: Callable[..., None], *details: object) -> list[Polygon]:
    """A sprite with these details, as filled shapes on the unit square, for vector pictures."""
    _painters[drawn](tracer := _Tracer(), *details)
    return tracer.polygons


def square(centre: Point, side: float) -> Rect:
    return Rect(0, 0, side, side).move_to(center=centre)


def draw_panel(surface: Surface, rect: Rect, colour: Colour, radius: int = 14) -> None:
    """Fill a rectangle with rounded corners.

    Args:
        surface: What to draw on.
        rect: The rectangle.
        colour: Red, green and blue, each from 0 to 255.
        radius: That of the corners, in pixels.
    """
    radius = min(radius, rect.width // 2, rect.height // 2)
    for corner in ("topleft", "topright", "bottomleft", "bottomright"):
        place = {corner: getattr(rect, corner)}
        _disc(surface, Rect(0, 0, 2 * radius, 2 * radius).move_to(**place), colour)
    for band in rect.inflate(-2 * radius, 0), rect.inflate(0, -2 * radius):
        pygame.draw.rect(surface, colour, in_pixels(surface, band))


def draw_arrow(
    surface: Surface, start: Point, end: Point, colour: Colour, width: float = 6
) -> None:
    """Draw an arrow.

    Args:
        surface: What to draw on.
        start: The pixel of its tail.
        end: The pixel of its tip.
        colour: Red, green and blue, each from 0 to 255.
        width: That of its shaft, in pixels.
    """
    reach = round(end[0] - start[0]), round(end[1] - start[1])
    if any(reach):
        margin = 2 * math.ceil(1.5 * width)
        rect = Rect(0, 0, abs(reach[0]) + margin, abs(reach[1]) + margin)
        rect.center = round((start[0] + end[0]) / 2), round((start[1] + end[1]) / 2)
        _arrow(surface, rect, rect.size, reach, colour, width)


@sprite
def _disc(pen: Pen, colour: Colour) -> None:
    pen.oval(colour, (0, 0, 1, 1))


@sprite
def _arrow(
    pen: Pen, size: tuple[int, int], reach: tuple[int, int], colour: Colour, width: float
) -> None:
    half = Vector2(reach) / 2
    across = half.normalize().rotate(90) * width
    neck = half - half.normalize() * min(2.4 * width, 1.3 * half.length())
    side = [(-half, 0.5), (neck, 0.5), (neck, 1.4)]
    outline = [point + across * spread for point, spread in side]
    outline += [half, *(point - across * spread for point, spread in reversed(side))]
    pen.polygon(colour, [(0.5 + x / size[0], 0.5 + y / size[1]) for x, y in outline])

"""Where the cells of a grid lie on the screen. Row 0 is at the bottom."""

import numpy as np
import pygame
from numpy.typing import ArrayLike
from pygame import Rect, Surface

from dp_envs.rendering.canvas import in_pixels
from dp_envs.rendering.palette import LINE, Colour
from dp_envs.rendering.shapes import Point

_SMALLEST_RULED_CELL = 8
_SMALLEST_SPRITE = 16
_LARGEST_CELL = 160


class Grid:
    """Where the cells of a grid lie on the screen. State = columns * row + column.

    Args:
        shape: The numbers of rows and of columns. Row 0 is at the bottom.
        area: The grid is centred in it, as large as fits.

    Attributes:
        rect: The pixels of the whole grid.
        cell_size: The side of a cell in pixels, which is below 1 in a very large grid.
        tiny: Whether the cells are too small for sprites.
    """

    def __init__(self, shape: tuple[int, int], area: Rect) -> None:
        self.shape = self.rows, self.columns = shape
        side = min(area.height / self.rows, area.width / self.columns, _LARGEST_CELL)
        self.cell_size = int(side) if side >= _SMALLEST_RULED_CELL else side
        self.tiny = self.cell_size < _SMALLEST_SPRITE
        height, width = (max(round(n * self.cell_size), _SMALLEST_RULED_CELL) for n in shape)
        self.rect = Rect(0, 0, width, height).move_to(center=area.center)

    def cell_rect(self, state: int) -> Rect:
        """The pixels of the cell of `state`, and at least one."""
        row, column = divmod(int(state), self.columns)
        left, width = _span(column, self.columns, self.rect.width)
        top, height = _span(self.rows - 1 - row, self.rows, self.rect.height)
        return Rect(self.rect.left + left, self.rect.top + top, width, height)

    def state_at(self, point: Point) -> int | None:
        """The cell under the pixel `point`, or None outside the grid."""
        if not self.rect.collidepoint(point):
            return None
        column = (int(point[0]) - self.rect.left) * self.columns // self.rect.width
        line = (int(point[1]) - self.rect.top) * self.rows // self.rect.height
        return (self.rows - 1 - line) * self.columns + column

    def fill(self, surface: Surface, colours: ArrayLike) -> None:
        """Colour every cell on `surface` at once, from `colours` of shape (states, 3)."""
        pixels = np.asarray(colours, np.uint8).reshape(*self.shape, 3)[::-1].swapaxes(0, 1)
        place = in_pixels(surface, self.rect)
        for axis, length in enumerate(place.size):
            if length > pixels.shape[axis]:
                pixels = pixels.take(np.arange(length) * pixels.shape[axis] // length, axis)
        image = pygame.surfarray.make_surface(pixels)
        surface.blit(pygame.transform.smoothscale(image, place.size), place)

    def draw_lines(self, surface: Surface, colour: Colour = LINE) -> None:
        """Rule the cells on `surface` in `colour`, unless they are too small for it."""
        if self.cell_size < _SMALLEST_RULED_CELL:
            return
        rect, side = self.rect, int(self.cell_size)
        thickness = 2 if side >= 40 else 1
        for x in range(rect.left + side - 1, rect.right - 1, side):
            surface.fill(colour, (x, rect.top, thickness, rect.height))
        for y in range(rect.top + side - 1, rect.bottom - 1, side):
            surface.fill(colour, (rect.left, y, rect.width, thickness))


def _span(index: int, count: int, length: int) -> tuple[int, int]:
    first, beyond = -(-index * length // count), -(-(index + 1) * length // count)
    return min(first, length - 1), max(beyond - first, 1)

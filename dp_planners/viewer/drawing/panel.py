"""What the panels share: an interface, a board of cells, and evenly spaced ticks."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from itertools import count

import numpy as np
import pygame
from numpy.typing import ArrayLike
from pygame import Rect, Surface

from dp_envs.rendering import Grid
from dp_envs.rendering.palette import INK, WHITE
from dp_envs.rendering.shapes import Point
from dp_envs.support.arrays import Ints
from dp_planners.viewer.content.sheet import Sheet


class Panel(ABC):
    """One picture of a sheet, in an area that is fixed when the panel is made."""

    @abstractmethod
    def draw(self, surface: Surface, sheet: Sheet) -> None: ...

    @abstractmethod
    def rect_of(self, state: int) -> Rect | None:
        """Where a state is, if it is in sight."""

    @abstractmethod
    def state_at(self, point: Point) -> int | None: ...

    def draw_outline(self, surface: Surface, state: int) -> None:
        if rect := self.rect_of(state):
            rect = rect.inflate(max(4, 16 - rect.width), max(4, 16 - rect.height))
            pygame.draw.rect(surface, WHITE, rect.inflate(4, 4), 7, 4)
            pygame.draw.rect(surface, INK, rect, 4, 3)

    def draw_agent(self, surface: Surface, state: int) -> None:
        self.draw_outline(surface, state)


class BoardPanel(Panel):
    """A panel of square cells. `cells` holds the state of each, with row 0 at the bottom."""

    def __init__(self, cells: Ints, area: Rect) -> None:
        self.cells = cells
        self.grid = Grid((cells.shape[0], cells.shape[1]), area)

    def rect_of(self, state: int) -> Rect | None:
        places = np.flatnonzero(self.cells == state)
        return self.grid.cell_rect(places[0]) if places.size else None

    def state_at(self, point: Point) -> int | None:
        place = self.grid.state_at(point)
        return None if place is None else int(self.cells.flat[place])

    def fill(self, surface: Surface, colours_by_state: ArrayLike) -> None:
        pygame.draw.rect(surface, INK, self.grid.rect.inflate(4, 4))
        self.grid.fill(surface, np.asarray(colours_by_state)[self.cells.ravel()])

    def places(self, among: ArrayLike | None = None) -> Iterator[tuple[int, Rect]]:
        """Each state in sight, or each that is flagged, with its cell."""
        states = self.cells.ravel()
        chosen = range(len(states)) if among is None else np.flatnonzero(np.asarray(among)[states])
        for place in chosen:
            yield int(states[place]), self.grid.cell_rect(int(place))


def spaced(numbers: range, pixels: int, gap: int) -> range:
    """Round numbers among `numbers`, at least `gap` apart if all are spread over `pixels`."""
    steps = (digit * 10**power for power in count() for digit in (1, 2, 5))
    step = next(step for step in steps if step * max(pixels, 1) >= gap * len(numbers))
    return range(-(-numbers.start // step) * step, numbers.stop, step)

"""What every picture shares: a title, a stage, and a line on the last step."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Generic, TypeVar

import numpy as np
import pygame
from numpy.typing import NDArray
from pygame import Rect, Surface

from dp_envs.layouts.moment import Moment
from dp_envs.narration.narrator import Narrator
from dp_envs.rendering.canvas import Canvas, scale_of
from dp_envs.rendering.palette import INK, LINE, PAPER, WHITE
from dp_envs.rendering.text import draw_text

Teller = TypeVar("Teller", bound=Narrator, covariant=True)
Overlay = Callable[[Surface], object]


def to_array(surface: Surface) -> NDArray[np.uint8]:
    """A copy of the pixels of `surface`, of shape (height, width, 3)."""
    pixels = np.frombuffer(bytearray(pygame.image.tobytes(surface, "RGB")), np.uint8)
    return pixels.reshape(surface.height, surface.width, 3)


class Scene(ABC, Generic[Teller]):
    """Draws any `Moment` of one problem. The picture depends on nothing else.

    A subclass supplies `_draw_scenery`, which is drawn once, and `_draw_moment`.

    Args:
        narrator: Supplies the model, the title and the captions.

    Attributes:
        size: The picture's width and height in pixels.
        stage: The part between the title and the captions.
        note_area: Left empty, for an overlay's words.
    """

    size = (960, 720)
    stage = Rect(32, 76, 896, 560)
    note_area = Rect(472, 14, 456, 48)

    def __init__(self, narrator: Teller) -> None:
        self.narrator = narrator
        self._backdrop: Canvas | None = None

    def draw(self, surface: Surface, moment: Moment, overlay: Overlay | None = None) -> None:
        """Draw at a surface's top left.

        Args:
            surface: What to draw on.
            moment: What to show.
            overlay: A function of the surface. It draws over the scenery and under what moves.
        """
        surface.blit(self._background(scale_of(surface)))
        if overlay is not None:
            overlay(surface)
        self._draw_moment(surface, moment)
        left, right, y = self.stage.left, self.stage.right, 688
        score = self.narrator.score(moment)
        taken = draw_text(surface, score, (right, y), 26, LINE, anchor="midright", max_width=470)
        caption, room = self.narrator.caption(moment), taken.left - left - 28
        draw_text(surface, caption, (left, y), 28, WHITE, anchor="midleft", max_width=room)

    def frame(self, moment: Moment, overlay: Overlay | None = None) -> NDArray[np.uint8]:
        """The picture as an RGB array.

        Args:
            moment: What to show.
            overlay: A function of the surface. It draws over the scenery and under what moves.
        """
        surface = Surface(self.size, depth=32)
        self.draw(surface, moment, overlay)
        return to_array(surface)

    def _background(self, scale: float) -> Surface:
        if self._backdrop is not None and self._backdrop.scale == scale:
            return self._backdrop
        surface = self._backdrop = Canvas(self.size, scale)
        surface.fill(PAPER)
        surface.fill(INK, (0, 656, self.size[0], 64))
        title = self.narrator.mdp.layout.title
        draw_text(surface, title, (self.stage.left, 38), 34, anchor="midleft", max_width=430)
        self._draw_scenery(surface)
        return surface

    def _draw_scenery(self, surface: Surface) -> None:
        """Draw what never changes. It is drawn once."""

    @abstractmethod
    def _draw_moment(self, surface: Surface, moment: Moment) -> None: ...

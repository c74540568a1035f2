"""Surfaces with more pixels than the picture's own size, so that a large window is sharp."""

from typing import Any

from pygame import Rect, Surface


class Canvas(Surface):
    """A surface on which `fill`, and all that this package draws, is magnified.

    Args:
        size: The picture's width and height, in the units that it is drawn in.
        scale: The pixels to a unit.
    """

    def __init__(self, size: tuple[int, int], scale: float = 1.0) -> None:
        super().__init__([max(round(side * scale), 1) for side in size], depth=32)
        self.scale = scale

    def fill(self, color: Any, rect: Any = None, special_flags: int = 0) -> Rect:
        """As for any surface, but `rect` is in the picture's units."""
        whole = self.get_rect()
        place = whole if rect is None else in_pixels(self, Rect(rect)).clip(whole)
        return super().fill(color, place, special_flags)


def scale_of(surface: Surface) -> float:
    return surface.scale if isinstance(surface, Canvas) else 1.0


def in_pixels(surface: Surface, rect: Rect) -> Rect:
    """Edges are rounded, and not sizes, so that rectangles which touch still do."""
    scale = scale_of(surface)
    left, top, right, bottom = (round(edge * scale) for edge in (*rect.topleft, *rect.bottomright))
    return Rect(left, top, right - left, bottom - top)

"""Text that keeps within the width that it is given."""

from functools import lru_cache

import pygame
from pygame import Rect, Surface

from dp_envs.rendering.palette import INK, Colour
from dp_envs.rendering.shapes import Point

_SMALLEST_SHARE_OF_SIZE = 0.7
_MOST_CHARACTERS = 200


def draw_text(
    surface: Surface,
    text: str,
    position: Point,
    size: int = 28,
    colour: Colour = INK,
    *,
    anchor: str = "center",
    max_width: int | None = None,
) -> Rect:
    """Draw one line of text, and return its place.

    Args:
        surface: What to draw on.
        text: The line.
        position: The pixel at which its anchor goes.
        size: Its height in pixels.
        colour: Red, green and blue, each from 0 to 255.
        anchor: The `Rect` attribute to put at `position`, such as "midleft".
        max_width: Wider text shrinks, and is cut short if that is not enough.
    """
    image = _lettering(text[:_MOST_CHARACTERS], size, colour, max_width)
    rect = image.get_rect(**{anchor: position})
    surface.blit(image, rect)
    return rect


# Fonts are not kept: they die whenever any other code calls pygame.quit().
@lru_cache(maxsize=4096)
def _lettering(text: str, size: int, colour: Colour, max_width: int | None) -> Surface:
    pygame.font.init()
    font = pygame.font.Font(None)
    font.point_size = max(size, 1)
    text = "".join(letter if letter.isprintable() else " " for letter in text)
    if max_width is not None:
        smallest = max(size * _SMALLEST_SHARE_OF_SIZE, 1)
        while font.size(text)[0] > max_width and font.point_size > smallest:
            font.point_size -= 1
        kept = text
        while font.size(text)[0] > max_width and kept:
            kept = kept[:-1]
            text = f"{kept}…"
    return font.render(text, True, colour)

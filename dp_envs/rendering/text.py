"""Text that keeps within the width that it is given."""

from collections.abc import Iterator
from functools import lru_cache
from itertools import groupby

import pygame
from pygame import Rect, Surface

from dp_envs.rendering.canvas import in_pixels, scale_of
from dp_envs.rendering.fonts import font_with
from dp_envs.rendering.palette import INK, WHITE, Colour
from dp_envs.rendering.shapes import Point

_SMALLEST_SHARE_OF_SIZE = 0.7
_MOST_CHARACTERS = 200
# At small sizes each letter moves to a whole pixel, which spaces them unevenly.
_LEAST_SIZE_DRAWN = 72
_IN_PYGAMES_FONT = frozenset([*map(chr, range(0x100)), "…"])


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
    image, extent = _lettering(text[:_MOST_CHARACTERS], size, colour, max_width, scale_of(surface))
    rect = Rect((0, 0), extent).move_to(**{anchor: position})
    surface.blit(image, in_pixels(surface, rect))
    return rect


@lru_cache(maxsize=4096)
def _lettering(
    text: str, size: int, colour: Colour, max_width: int | None, scale: float
) -> tuple[Surface, tuple[int, int]]:
    """The pixels, and their extent in the picture's units."""
    text = "".join(letter if letter.isprintable() else " " for letter in text)
    drawn = max(round(size * scale), _LEAST_SIZE_DRAWN)
    shrink = max(size, 1) / drawn

    def width_of(text: str) -> int:
        return sum(piece.width for piece, _ in _pieces(text, drawn))

    if max_width is not None:
        kept = text
        while width_of(text) * shrink * _SMALLEST_SHARE_OF_SIZE > max_width and kept:
            kept = kept[:-1]
            text = f"{kept}…"
        shrink = min(shrink, max(max_width, 1) / max(width_of(text), 1))
    usual, baseline = _piece("g", None, drawn)
    large, left = Surface((width_of(text), usual.height), pygame.SRCALPHA), 0
    large.fill((*WHITE, 0))
    for piece, ascent in _pieces(text, drawn):
        large.blit(piece, (left, baseline - ascent))
        left += piece.width
    width, height = (side * shrink for side in large.size)
    image = pygame.transform.smoothscale(large, (round(width * scale), round(height * scale)))
    image.fill((*colour, 255), special_flags=pygame.BLEND_RGBA_MULT)
    return image, (round(width), round(height))


def _pieces(text: str, size: int) -> Iterator[tuple[Surface, int]]:
    """Each is in a font that has it. pygame's own kerns badly, so its letters are set singly."""
    for path, run in groupby(text, lambda x: None if x in _IN_PYGAMES_FONT else font_with(x)):
        for letters in ["".join(run)] if path else run:
            yield _piece(letters, path, size)


# Fonts are not kept: they die whenever any other code calls pygame.quit().
@lru_cache(maxsize=2048)
def _piece(letters: str, path: str | None, size: int) -> tuple[Surface, int]:
    """In white, with the height of its baseline from the top."""
    pygame.font.init()
    font = pygame.font.Font(path)
    # Ideographs fill their square, so they are set smaller to keep within the line.
    font.point_size = round(0.88 * size) if path else size
    image = font.render(letters, True, WHITE) if font.size(letters)[0] else Surface((0, 0))
    return image, font.get_ascent()

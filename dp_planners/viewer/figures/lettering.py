"""Text in figures: never read as mathematics, in fonts that have its letters, and made to fit."""

from functools import cache
from typing import Any

from matplotlib import font_manager

from dp_envs.rendering.fonts import font_with
from dp_envs.rendering.palette import INK, Colour

SIZE = 10.0
"""Of ordinary text, in points."""

_FAMILY = "DejaVu Sans"
_SMALLEST_SHARE_OF_SIZE = 0.7
_MOST_CHARACTERS = 200
_BOLD_WIDENING = 1.14


def rgb(colour: Colour) -> tuple[float, float, float]:
    return colour[0] / 255, colour[1] / 255, colour[2] / 255


def families(text: str) -> list[str]:
    paths = dict.fromkeys(font_with(letter) for letter in text if not letter.isascii())
    return list(dict.fromkeys([_FAMILY, *(_family_of(path) for path in paths if path)]))


def width_of(text: str, size: float) -> float:
    """In points. A sum of remembered widths is far quicker than laying the text out."""
    return size * sum(map(_advance, text))


def lettered(
    text: str,
    size: float = SIZE,
    colour: Colour = INK,
    *,
    room: float | None = None,
    bold: bool = False,
) -> dict[str, Any]:
    """The properties of a `Text`. One wider than `room` points shrinks, and then is cut short."""
    text = "".join(letter if letter.isprintable() else " " for letter in text[:_MOST_CHARACTERS])
    if room is not None:
        room, kept = max(room / (_BOLD_WIDENING if bold else 1), 1), text
        while width_of(text, size * _SMALLEST_SHARE_OF_SIZE) > room and kept:
            kept = kept[:-1]
            text = f"{kept}…"
        size = max(min(size, room / max(width_of(text, 1), 1e-9)), 1)
    names = families(text)
    return {
        "text": text,
        "fontsize": size,
        "color": rgb(colour),
        "fontfamily": names,
        # Only the usual font is sure to have a bold face.
        "fontweight": "bold" if bold and len(names) == 1 else "normal",
        "parse_math": False,
        "usetex": False,
    }


@cache
def _family_of(path: str) -> str:
    name = font_manager.get_font(path).family_name
    if name != _FAMILY:
        font_manager.fontManager.addfont(path)
    return name


@cache
def _advance(letter: str) -> float:
    """As a share of the font's size."""
    if (path := font_with(letter)) is None:
        return 1.0
    font = font_manager.get_font(path)
    font.set_size(72, 72)
    advance = font.load_char(ord(letter)).linearHoriAdvance
    # Some releases draw glyphs stretched across, for hinting, so measure against a known letter.
    return advance / _em()


@cache
def _em() -> float:
    font = font_manager.get_font(font_with("—") or "")
    font.set_size(72, 72)
    return font.load_char(ord("—")).linearHoriAdvance

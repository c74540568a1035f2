"""Neutral greys, and Okabe and Ito's hues, which stay distinct to the colour-blind."""

Colour = tuple[int, int, int]

WHITE = (255, 255, 255)
PAPER = (246, 244, 239)
LINE = (214, 211, 203)
MUTED = (98, 106, 120)
SLATE = (72, 81, 97)
INK = (30, 37, 51)

BLUE = (0, 114, 178)
SKY = (86, 180, 233)
GREEN = (0, 158, 115)
YELLOW = (240, 228, 66)
ORANGE = (230, 159, 0)
VERMILION = (213, 94, 0)
PURPLE = (204, 121, 167)


def mix(colour: Colour, other: Colour, share: float) -> Colour:
    """`colour`, with `share` of `other` in it."""
    red, green, blue = (round(a + (b - a) * share) for a, b in zip(colour, other, strict=True))
    return red, green, blue


def readable_on(background: Colour) -> Colour:
    """Ink or white, whichever shows better on `background`."""
    red, green, blue = background
    return INK if 0.299 * red + 0.587 * green + 0.114 * blue > 135 else WHITE

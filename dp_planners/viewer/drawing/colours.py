"""Numbers as colours: orange below zero and blue above, which the colour-blind can tell apart."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pygame
from numpy.typing import ArrayLike, NDArray
from PIL import Image, ImageOps
from pygame import Rect, Surface

from dp_envs.rendering import draw_text
from dp_envs.rendering.palette import BLUE, MUTED, ORANGE, SLATE, VERMILION, WHITE, Colour, mix

LEGEND_HEIGHT = 36
_WARM, _NEUTRAL = mix(ORANGE, VERMILION, 0.5), mix(WHITE, MUTED, 0.03)
_GREYS = Image.linear_gradient("L")
RAMP = np.asarray(ImageOps.colorize(_GREYS, _WARM, BLUE, _NEUTRAL))[:, 0]


@dataclass(frozen=True)
class Scale:
    low: float
    high: float

    @classmethod
    def of(cls, numbers: ArrayLike) -> Self:
        finite = np.asarray(numbers, float)[np.isfinite(numbers)]
        return cls(float(finite.min()), float(finite.max())) if finite.size else cls(0.0, 0.0)

    def colours(self, numbers: ArrayLike) -> NDArray[np.uint8]:
        """One more axis, of red, green and blue. Minus infinity is dark grey."""
        numbers = np.asarray(numbers, float)
        points = [(self.low, 0)] * (self.low < 0)
        points += [(min(max(0.0, self.low), self.high), 127)]
        points += [(self.high, 255)] * (self.high > 0)
        if self.high - self.low <= 1e-9 * abs(self.high):
            points = [(self.low, 127 + 64 * int(np.sign(self.low)))]
        anchors, levels = zip(*points, strict=True)
        shades = RAMP[np.interp(numbers, anchors, levels).astype(int)]
        return np.where(np.isneginf(numbers)[..., None], np.array(SLATE, np.uint8), shades)

    def colour(self, number: float) -> Colour:
        return as_colour(self.colours(number))

    def draw_legend(self, surface: Surface, area: Rect, name: str = "", note: str = "") -> None:
        """Draw `name`, the ramp between its extremes, and `note`, along the foot of `area`."""
        y, left, right = area.bottom - 14, area.left, area.right
        if name:
            left = draw_text(surface, name, (left, y), 22, anchor="midleft").right + 14
        if note:
            right = draw_text(surface, note, (right, y), 20, MUTED, anchor="midright").left - 28
        left = draw_text(surface, tick(self.low), (left, y), 20, anchor="midleft").right + 8
        right = draw_text(surface, tick(self.high), (right, y), 20, anchor="midright").left - 8
        bar = Rect(left, y - 11, max(right - left, 2), 22)
        # Each sign has half of the colours, so it has half of the legend.
        both_signs = self.low < 0 < self.high
        middle = 0.0 if both_signs else (self.low + self.high) / 2
        stops = self.low, middle, self.high
        ramp = self.colours(np.interp(np.linspace(0, 2, bar.width), range(3), stops))
        surface.blit(pygame.surfarray.make_surface(ramp[:, None].repeat(bar.height, 1)), bar)
        pygame.draw.rect(surface, MUTED, bar, 1)
        if both_signs:
            draw_text(surface, "0", bar.center, 18)


def as_colour(channels: Any) -> Colour:
    red, green, blue = map(int, channels)
    return red, green, blue


def tick(number: float) -> str:
    return f"{number:z.0f}" if 100 <= abs(number) < 1e6 else f"{number:z.3g}"

"""The things in the scenes. Call each as `thing(surface, rect, ...)`, with a rect of any size."""

from pygame import Vector2

from dp_envs.layouts.grid import STEPS, Move
from dp_envs.rendering.palette import (
    BLUE,
    GREEN,
    INK,
    LINE,
    MUTED,
    ORANGE,
    SKY,
    SLATE,
    VERMILION,
    WHITE,
    YELLOW,
    Colour,
    mix,
)
from dp_envs.rendering.shapes import Pen, sprite

HEADINGS = {move: (across, down) for move, (down, across) in STEPS.items()}
"""The direction of each move on the screen."""

MOST_PIPS = 9
_CENTRE = Vector2(0.5, 0.5)
_PIP_PAIRS = ((1, -1), (1, 1), (1, 0), (0, 1))


@sprite
def robot(pen: Pen, facing: Move | None = None) -> None:
    """A sweeping robot that looks the way it is `facing`."""
    pen.box(SLATE, (0.48, 0.1, 0.04, 0.14))
    pen.disc(VERMILION, (0.5, 0.11), 0.05)
    for left in (0.1, 0.74):
        pen.box(INK, (left, 0.5, 0.16, 0.32), 0.06)
    pen.polygon(ORANGE, [(0.33, 0.74), (0.67, 0.74), (0.73, 0.92), (0.27, 0.92)])
    for left in (0.36, 0.445, 0.53, 0.615):
        pen.box(mix(ORANGE, INK, 0.45), (left, 0.8, 0.022, 0.12))
    pen.box(BLUE, (0.18, 0.21, 0.64, 0.58), 0.2)
    pen.box(WHITE, (0.25, 0.3, 0.5, 0.28), 0.13)
    glance = Vector2() if facing is None else Vector2(HEADINGS[facing]) * 0.05
    for x in (0.4, 0.6):
        pen.disc(INK, tuple(glance + Vector2(x, 0.44)), 0.058)
    pen.box(SKY, (0.39, 0.65, 0.22, 0.055), 0.027)


@sprite
def charger(pen: Pen) -> None:
    """A green battery."""
    pen.box(mix(GREEN, INK, 0.4), (0.41, 0.1, 0.18, 0.12), 0.03)
    pen.box(GREEN, (0.26, 0.17, 0.48, 0.72), 0.08)
    bolt = [(0.56, 0.25), (0.35, 0.57), (0.48, 0.57), (0.44, 0.81), (0.65, 0.48), (0.52, 0.48)]
    pen.polygon(WHITE, bolt)


@sprite
def rubbish(pen: Pen) -> None:
    """A full bin."""
    shade = mix(VERMILION, INK, 0.3)
    pen.polygon(MUTED, [(0.28, 0.36), (0.27, 0.2), (0.38, 0.13), (0.5, 0.2), (0.52, 0.36)])
    pen.polygon(LINE, [(0.32, 0.36), (0.31, 0.22), (0.38, 0.18), (0.46, 0.23), (0.48, 0.36)])
    pen.polygon(ORANGE, [(0.48, 0.34), (0.6, 0.1), (0.75, 0.17), (0.67, 0.36)])
    pen.polygon(VERMILION, [(0.25, 0.38), (0.75, 0.38), (0.69, 0.89), (0.31, 0.89)])
    pen.box(shade, (0.2, 0.32, 0.6, 0.1), 0.04)
    for left in (0.37, 0.48, 0.59):
        pen.box(shade, (left, 0.5, 0.04, 0.3), 0.02)


@sprite
def obstacle(pen: Pen) -> None:
    """A piece of brick wall."""
    mortar = mix(SLATE, WHITE, 0.45)
    pen.box(SLATE, (0.04, 0.04, 0.92, 0.92), 0.07)
    for course in range(4):
        top = 0.04 + 0.23 * course
        if course:
            pen.box(mortar, (0.04, top - 0.012, 0.92, 0.024))
        for x in (0.27, 0.73) if course % 2 else (0.5,):
            pen.box(mortar, (x - 0.012, top, 0.024, 0.23))


@sprite
def start(pen: Pen) -> None:
    """The target on which an episode starts."""
    for colour, radius in ((SKY, 0.3), (WHITE, 0.22), (SKY, 0.1)):
        pen.disc(colour, (0.5, 0.5), radius)


@sprite
def flag(pen: Pen) -> None:
    """The flag on a goal."""
    pen.polygon(GREEN, [(0.34, 0.15), (0.82, 0.34), (0.34, 0.53)])
    pen.box(INK, (0.29, 0.12, 0.055, 0.72), 0.025)
    pen.box(INK, (0.2, 0.81, 0.24, 0.06), 0.03)


@sprite
def burst(pen: Pen) -> None:
    """The flash of a collision."""
    for colour, reach in ((VERMILION, 0.5), (YELLOW, 0.42)):
        spikes = (Vector2(reach * (0.7 if i % 2 else 1), 0).rotate(15 * i) for i in range(24))
        pen.polygon(colour, [_CENTRE + spike for spike in spikes])


@sprite
def ring(pen: Pen, colour: Colour) -> None:
    """A white disc with a rim in `colour`."""
    pen.disc(colour, (0.5, 0.5), 0.5)
    pen.disc(WHITE, (0.5, 0.5), 0.44)


@sprite
def car(pen: Pen, colour: Colour, leftwards: bool = False) -> None:
    """A car from the side, for a rect about 5 wide to 3 high."""

    def outline(*points: tuple[float, float]) -> list[tuple[float, float]]:
        return [(1 - x if leftwards else x, y) for x, y in points]

    glass = mix(SKY, WHITE, 0.75)
    pen.polygon(colour, outline((0.12, 0.45), (0.25, 0.12), (0.6, 0.12), (0.78, 0.45)))
    pen.box(colour, (0.03, 0.41, 0.94, 0.34), 0.13)
    pen.polygon(glass, outline((0.21, 0.42), (0.29, 0.2), (0.41, 0.2), (0.41, 0.42)))
    pen.polygon(glass, outline((0.46, 0.42), (0.46, 0.2), (0.57, 0.2), (0.69, 0.42)))
    pen.polygon(YELLOW, outline((0.88, 0.49), (0.96, 0.49), (0.97, 0.58), (0.88, 0.58)))
    for x in (0.26, 0.74):
        pen.oval(INK, (x - 0.105, 0.58, 0.21, 0.35))
        pen.oval(LINE, (x - 0.045, 0.68, 0.09, 0.15))


@sprite
def die(pen: Pen, pips: int) -> None:
    """A face with up to `MOST_PIPS` pips."""
    pen.box(INK, (0, 0, 1, 1), 0.18)
    pen.box(LINE, (0.025, 0.025, 0.95, 0.95), 0.16)
    pen.box(WHITE, (0.025, 0.025, 0.95, 0.91), 0.16)
    places = [Vector2(pair) * side for pair in _PIP_PAIRS[: pips // 2] for side in (-0.25, 0.25)]
    for x, y in places + [Vector2()] * (pips % 2):
        pen.disc(INK, (0.5 + x, 0.485 + y), 0.088)


@sprite
def stop_sign(pen: Pen) -> None:
    """A red octagon."""
    for colour, reach in ((VERMILION, 0.54), (WHITE, 0.5), (VERMILION, 0.475)):
        pen.polygon(colour, [_CENTRE + Vector2(reach, 0).rotate(22.5 + 45 * i) for i in range(8)])


@sprite
def stacked_coin(pen: Pen, colour: Colour) -> None:
    """A coin lying flat. The next in a stack goes 0.4 of the rect's height above it."""
    edge = mix(colour, INK, 0.3)
    pen.oval(edge, (0, 0.4, 1, 0.6))
    pen.box(edge, (0, 0.3, 1, 0.4))
    pen.oval(colour, (0.03, 0.34, 0.94, 0.6))
    pen.box(colour, (0.03, 0.3, 0.94, 0.34))
    pen.oval(edge, (0, 0, 1, 0.6))
    pen.oval(mix(colour, WHITE, 0.45), (0.03, 0.03, 0.94, 0.53))


@sprite
def coin_face(pen: Pen, colour: Colour) -> None:
    """A blank coin in `colour`, seen from above."""
    for tint, radius in ((mix(colour, INK, 0.3), 0.5), (colour, 0.48)):
        pen.disc(tint, (0.5, 0.5), radius)
    pen.disc(mix(colour, WHITE, 0.55), (0.5, 0.5), 0.41)


@sprite
def hole(pen: Pen) -> None:
    """A hole in the ice."""
    for colour, reach in ((mix(SKY, WHITE, 0.5), 0.46), (INK, 0.36)):
        edge = (Vector2(reach * (0.84 if i % 2 else 1), 0).rotate(22.5 * i) for i in range(16))
        pen.polygon(colour, [_CENTRE + point for point in edge])


@sprite
def cliff(pen: Pen) -> None:
    """A piece of cliff edge."""
    pen.box(INK, (0, 0, 1, 1))
    crags = [(1, 0.3), (0.84, 0.62), (0.66, 0.28), (0.45, 0.78), (0.24, 0.34), (0.12, 0.5)]
    pen.polygon(MUTED, [(0, 0), (1, 0), *crags, (0, 0.3)])


@sprite
def passenger(pen: Pen) -> None:
    """Someone waiting."""
    pen.disc(VERMILION, (0.5, 0.26), 0.17)
    pen.box(VERMILION, (0.24, 0.47, 0.52, 0.43), 0.16)

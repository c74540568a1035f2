"""Pictures of the environments, and the parts to draw more. Only `Window` needs a display.

Import this package before pygame, which otherwise greets on standard output.
"""

import os

os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")

from dp_envs.rendering import palette, sprites
from dp_envs.rendering.dice import DiceScene
from dp_envs.rendering.gambler import GamblerScene
from dp_envs.rendering.grid import Grid
from dp_envs.rendering.plain import PlainScene
from dp_envs.rendering.rental import RentalScene
from dp_envs.rendering.rooms import GridScene, RoomScene, SmallGridScene
from dp_envs.rendering.scene import Scene, to_array
from dp_envs.rendering.shapes import Pen, draw_arrow, draw_panel, sprite
from dp_envs.rendering.text import draw_text
from dp_envs.rendering.window import Window, has_display

__all__ = [
    "DiceScene",
    "GamblerScene",
    "Grid",
    "GridScene",
    "Pen",
    "PlainScene",
    "RentalScene",
    "RoomScene",
    "Scene",
    "SmallGridScene",
    "Window",
    "draw_arrow",
    "draw_panel",
    "draw_text",
    "has_display",
    "palette",
    "sprite",
    "sprites",
    "to_array",
]

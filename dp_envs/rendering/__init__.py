"""The parts that pictures are drawn with. Only `Window` needs a display.

Import this package before pygame, which otherwise greets on standard output.
"""

import os

os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")

import pygame

# The two packages share a folder, so whichever is installed last overwrites much of the other.
if not getattr(pygame, "IS_CE", False):
    raise ImportError(
        "drawing needs pygame-ce, and the package pygame has overwritten it. Repair it with: "
        "pip install --force-reinstall pygame-ce",
        name="pygame",
    )

from dp_envs.rendering import palette, sprites
from dp_envs.rendering.grid import Grid
from dp_envs.rendering.grid_scene import GridScene
from dp_envs.rendering.plain import PlainScene
from dp_envs.rendering.scene import Scene, to_array
from dp_envs.rendering.shapes import Pen, draw_arrow, draw_panel, sprite
from dp_envs.rendering.text import draw_text
from dp_envs.rendering.window import Window, has_display

__all__ = [
    "Grid",
    "GridScene",
    "Pen",
    "PlainScene",
    "Scene",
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

"""The row of buttons, and the help that lists every key."""

from collections.abc import Sequence

from pygame import SRCALPHA, Rect, Surface

from dp_envs.rendering import draw_panel, draw_text
from dp_envs.rendering.palette import BLUE, INK, SLATE, WHITE, YELLOW
from dp_planners.viewer.explorer.controls import BAR, SIZE, Binding, Controls

_HELP = Rect(70, 50, SIZE[0] - 140, 590)
_VEIL = (*INK, 150)


def draw_buttons(surface: Surface, controls: Controls) -> None:
    surface.fill(INK, BAR)
    for rect, button in controls.buttons():
        draw_panel(surface, rect, YELLOW if button.active else SLATE, 8)
        ink = INK if button.active else WHITE
        draw_text(surface, button.name, rect.center, 21, ink, max_width=rect.width - 12)


def draw_help(surface: Surface, bindings: Sequence[Binding]) -> None:
    veil = Surface(surface.size, SRCALPHA)
    veil.fill(_VEIL)
    surface.blit(veil)
    draw_panel(surface, _HELP, WHITE)
    draw_text(surface, "Keys", (_HELP.centerx, _HELP.top + 34), 30)
    rows, half = (len(bindings) + 1) // 2, _HELP.width // 2
    for number, binding in enumerate(bindings):
        column, row = divmod(number, rows)
        x, y = _HELP.left + 170 + column * half, _HELP.top + 84 + 37 * row
        draw_text(surface, binding.keys, (x, y), 23, BLUE, anchor="midright", max_width=150)
        draw_text(surface, binding.meaning, (x + 18, y), 23, anchor="midleft", max_width=half - 200)

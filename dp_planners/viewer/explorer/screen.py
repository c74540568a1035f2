"""Draws the whole explorer."""

import textwrap

from pygame import Rect, Surface

from dp_envs.narration.wording import counted
from dp_envs.rendering import draw_panel, draw_text
from dp_envs.rendering.palette import INK, MUTED, PAPER, SKY, WHITE, YELLOW, mix
from dp_planners.viewer.content.choices import option_names, sweeps_q
from dp_planners.viewer.content.sheet import progress_words
from dp_planners.viewer.drawing.plots import draw_header
from dp_planners.viewer.explorer.controls import SIDE, SIZE, VIEW, Controls
from dp_planners.viewer.explorer.session import Session
from dp_planners.viewer.explorer.sidebar import draw_backup, draw_curve, draw_walk

_KEYS = Rect(0, 644, SIZE[0], 76)
_CURVE_HEIGHT = 136


def draw_screen(surface: Surface, controls: Controls) -> None:
    session, walk = controls.session, controls.session.walk
    surface.fill(PAPER)
    draw_header(
        surface, session.mdp.layout.title, _settings_words(session), _progress_words(session)
    )
    sheet = session.sheet
    for panel in controls.panels():
        panel.draw(surface, sheet)
        if walk is not None:
            panel.draw_agent(surface, walk.moment.state)
        elif controls.selected is not None:
            panel.draw_outline(surface, controls.selected)
    if not controls.wide:
        _draw_side(surface, controls)
    _draw_keys(surface, controls)
    if message := controls.message or session.failure:
        _draw_message(surface, message)


def _settings_words(session: Session) -> str:
    words, options = [session.planner_name.replace("_", " ")], option_names(session.planner)
    planner = session.planner
    # Policy iteration sweeps only when asked to, and otherwise evaluates as it sees fit.
    asked = sweeps_q(planner) or planner.theta or getattr(planner, "in_place", None) is not None
    if "on" in options and (asked or planner.goal.initial_policy is None):
        order = "in place" if session.in_place else "synchronous"
        words += [f"on {'Q' if sweeps_q(planner) else 'V'}", order]
    horizon = session.settings.get("horizon")
    words.append("average reward" if session.average else f"gamma {session.gamma:.12g}")
    words += [f"horizon {horizon:,}"] if horizon else []
    return ", ".join([*words, f"{counted(session.speed, 'step')} a second"])


def _progress_words(session: Session) -> str:
    solution = session.planning.solution
    words = "Before the first sweep" if solution is None else progress_words(solution)
    return f"Working... {words}" if session.busy and not session.running else words


def _draw_side(surface: Surface, controls: Controls) -> None:
    session = controls.session
    draw_panel(surface, SIDE, WHITE, 10)
    inner = SIDE.inflate(-24, -8)
    idle = session.walk is None and controls.selected is None
    curve = inner.move_to(height=inner.height - 110 if idle else _CURVE_HEIGHT).move(0, 4)
    draw_curve(surface, curve, session.planning.curve, session.planning.position)
    rest = Rect(inner.left, curve.bottom + 2, inner.width, inner.bottom - curve.bottom)
    if session.walk is not None:
        draw_walk(surface, rest, session, session.walk)
    elif controls.selected is not None:
        controls.scroll = draw_backup(surface, rest, session, controls.selected, controls.scroll)
    else:
        draw_text(surface, "Largest change and error bound, by step", rest.move(0, 14).midtop, 20)
        hint = f"{'Click' if controls.tool is None else 'Right-click'} a state to see its backup"
        draw_text(surface, hint, (rest.centerx, rest.bottom - 34), 22, MUTED)


def _draw_keys(surface: Surface, controls: Controls) -> None:
    surface.fill(INK, _KEYS)
    x, y = VIEW.left, _KEYS.top + 15
    for keys, meaning, _, active in controls.bindings():
        if x + 10 * len(keys + meaning) + 8 > SIDE.right:
            x, y = VIEW.left, y + 23
        x = draw_text(surface, keys, (x, y), 19, YELLOW if active else SKY, anchor="midleft").right
        words = f"[{meaning}]" if active else meaning
        ink = YELLOW if active else WHITE
        x = draw_text(surface, words, (x + 7, y), 19, ink, anchor="midleft").right + 26


def _draw_message(surface: Surface, message: str) -> None:
    lines = textwrap.wrap(message, 68, max_lines=5)
    box = Rect(0, 0, VIEW.width, 28 * len(lines) + 14).move_to(midbottom=VIEW.midbottom)
    draw_panel(surface, box, mix(YELLOW, WHITE, 0.4), 10)
    for number, line in enumerate(lines):
        draw_text(
            surface, line, (box.centerx, box.top + 21 + 28 * number), 22, max_width=box.w - 20
        )

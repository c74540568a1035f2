"""The explorer's window and its loop."""

import time
from collections.abc import Sequence
from contextlib import closing
from functools import partial
from typing import Unpack

import pygame

from dp_envs.rendering import Window, has_display
from dp_envs.support.files import FilePath
from dp_planners.planners.base import Planner
from dp_planners.solving.api import Settings
from dp_planners.solving.problems import Problem
from dp_planners.solving.solution import Solution
from dp_planners.viewer.content.choices import TEXTBOOK_PLANNER, sweeps_q
from dp_planners.viewer.content.lesson import lesson
from dp_planners.viewer.content.notebook import in_notebook
from dp_planners.viewer.drawing.recording import animate
from dp_planners.viewer.explorer.controls import SIZE, Controls
from dp_planners.viewer.explorer.screen import draw_screen
from dp_planners.viewer.explorer.session import Session

_FRAME_SECONDS = 1 / 60
_LONGEST_TICK_SECONDS = 0.25
_PARTING_SECONDS = 1.0


def explore(
    problem: Problem,
    planner: str | Planner = TEXTBOOK_PLANNER,
    *,
    q: bool | None = None,
    save_to: FilePath | None = None,
    seed: int | None = None,
    shape: Sequence[int] | None = None,
    **settings: Unpack[Settings],
) -> Solution | None:
    """Step through `iterate` in a window, whose Help button lists its keys.

    Returns the step that was on the screen at closing, or None if that was before the first.
    A notebook with no display shows the whole run in a player, and its last step is returned.

    Args:
        problem: An environment, its id, an `MDP` or a `P` table.
        planner: A name from `planner_names()`, or a `Planner`.
        q: Whether to show Q in place of V. By default, if the planner sweeps Q.
        save_to: Where an edited room is saved; by default, a new `room.txt`.
        seed: Seeds the rollouts.
        shape: Lays numbered states out, as for `plot`.
        **settings: The keywords of `solve`, such as `gamma` and `tol`.
    """
    session = Session(problem, planner, settings, save_to, seed, shape)
    q = sweeps_q(planner) if q is None else q
    if not has_display() and in_notebook():
        return animate(lesson(session.mdp, session.planner, settings), None, q=q, shape=shape)
    if not has_display():
        raise ValueError("exploring needs a display. Without one, use trace, plot or record")
    with closing(Explorer(session, q=q)) as explorer:
        before = time.monotonic()
        while not explorer.window.closed:
            now = time.monotonic()
            if explorer.update(min(now - before, _LONGEST_TICK_SECONDS)):
                explorer.window.show(_FRAME_SECONDS)
            else:
                explorer.window.wait(_FRAME_SECONDS)
            before = now
    return session.planning.solution


class Explorer:
    def __init__(self, session: Session, *, q: bool = False) -> None:
        self.session, self.controls = session, Controls(session, q=q)
        self.window = Window(SIZE, f"dp-gym: {session.mdp.layout.title}")
        self._drawn: tuple[object, ...] = ()

    def update(self, seconds: float) -> bool:
        """Take the waiting events, let `seconds` pass, and say if the picture was drawn anew."""
        session, controls = self.session, self.controls
        events = self.window.events()
        for event in events:
            controls.handle(event)
        session.tick(seconds)
        planning, walk = session.planning, session.walk
        moves = walk and len(walk.moves)
        state = planning, planning.position, session.busy, session.running, moves, session.sweep
        # A pointer that merely moves changes nothing, and a large room takes a while to draw.
        if state == self._drawn and all(event.type == pygame.MOUSEMOTION for event in events):
            return False
        self._drawn = state
        self.window.paint(partial(draw_screen, controls))
        return True

    def close(self) -> None:
        self.window.close()
        self.session.planning.stop(_PARTING_SECONDS)

"""Rollouts with the policy drawn over them, in a window or in a file."""

import time
from collections.abc import Sequence
from contextlib import closing
from functools import partial

import pygame
from pygame import Surface

from dp_envs import Moment
from dp_envs.rendering import Window, draw_text, has_display
from dp_envs.rendering.palette import LINE, SLATE
from dp_envs.support.files import FilePath
from dp_planners.agents.rollout import Episode, rollout
from dp_planners.planners.base import PolicyLike
from dp_planners.solving.api import evaluate, solve
from dp_planners.solving.problems import Problem
from dp_planners.solving.solution import Solution
from dp_planners.viewer.content.choices import as_env, with_live_start, with_time_to_cross
from dp_planners.viewer.content.notebook import in_notebook
from dp_planners.viewer.content.witness import Witness
from dp_planners.viewer.drawing.images import check_path, deliver, to_image
from dp_planners.viewer.drawing.player import Frame
from dp_planners.viewer.drawing.theatre import Theatre

_STEP_SECONDS, _PAUSE_SECONDS, _POLL_SECONDS = 0.35, 0.9, 0.02
_SLOWEST, _FASTEST = 1 / 8, 16
_HINT_HEIGHT = 30
_MOST_FRAMES = 1500


def play(
    problem: Problem,
    agent: PolicyLike | None = None,
    *,
    record: FilePath | None = None,
    episodes: int = 1,
    seed: int | None = None,
    max_steps: int | None = None,
    shape: Sequence[int] | None = None,
) -> list[Episode]:
    """Watch an agent play, and return the episodes that were begun.

    In the window, Space pauses, Up and Down change the speed, and Left and Right step. Closing it
    ends the show. A notebook with no display shows a player.

    Args:
        problem: An environment, its id, an `MDP` or a `P` table.
        agent: A `Solution`, or any policy that `evaluate` takes; by default, the optimal plan.
        record: A .gif, .webp, .png or .html file to write, in place of opening a window.
        episodes: How many to play.
        seed: Seeds the environment and the agent's own draws.
        max_steps: Where to cut an episode short. By default as for `rollout`, but in a large
            room the usual time limit grows to four steps for each cell.
        shape: Lays numbered states out, as for `plot`.
    """
    if record is not None:
        check_path(record, moving=True)
    elif not has_display() and not in_notebook():
        raise ValueError("there is no display: pass record='rollout.gif' to write an animation")
    env = Witness(with_time_to_cross(with_live_start(as_env(problem))))
    solution = solve(env) if agent is None else agent
    if not isinstance(solution, Solution):
        solution = evaluate(env, solution)
    played = rollout(env, solution, episodes=episodes, seed=seed, max_steps=max_steps)
    theatre = Theatre(env, solution, shape)
    title = solution.mdp.layout.title
    if record is None and has_display():
        return played[: Screening(theatre, env.moments).run(title)]
    if len(env.moments) > _MOST_FRAMES:
        raise ValueError(
            f"the recording would have {len(env.moments):,} frames, and the limit is "
            f"{_MOST_FRAMES:,}: ask for fewer episodes or steps"
        )
    frames, surface = [], Surface(theatre.size, depth=32)
    for moment, seconds in zip(env.moments, _durations(env.moments), strict=True):
        theatre.draw(surface, moment)
        frames.append(Frame(to_image(surface), seconds, theatre.caption(moment)))
    deliver(frames, title, record)
    return played


class Screening:
    """The moments in a window, which the keys pause, step and speed up."""

    def __init__(self, theatre: Theatre, moments: list[Moment]) -> None:
        self._theatre, self._moments, self._seconds = theatre, moments, _durations(moments)
        self.place, self.speed, self.paused = 0, 1.0, False
        self._spent = 0.0

    def run(self, title: str) -> int:
        """Returns the number of episodes begun."""
        (width, height), shown, furthest = self._theatre.size, None, 0
        with closing(Window((width, height + _HINT_HEIGHT), title)) as window:
            before = time.monotonic()
            while not window.closed and self.place < len(self._moments):
                if shown != (shown := (self.place, self.speed, self.paused)):
                    furthest = max(furthest, self.place)
                    window.paint(partial(self._draw, self._moments[self.place]))
                    window.show()
                window.wait(_POLL_SECONDS)
                now = time.monotonic()
                self._tick(now - before)
                before = now
                for event in window.events():
                    if event.type == pygame.KEYDOWN:
                        self._press(event.key)
        return sum(moment.steps == 0 for moment in self._moments[: furthest + 1])

    def _tick(self, seconds: float) -> None:
        self._spent += 0 if self.paused else seconds * self.speed
        if self._spent >= self._seconds[self.place]:
            self.place, self._spent = self.place + 1, 0.0

    def _press(self, key: int) -> None:
        if key == pygame.K_SPACE:
            self.paused = not self.paused
        elif key in (pygame.K_UP, pygame.K_DOWN):
            wanted = self.speed * (2 if key == pygame.K_UP else 0.5)
            self.speed = min(max(wanted, _SLOWEST), _FASTEST)
        elif key in (pygame.K_LEFT, pygame.K_RIGHT):
            wanted = self.place + (1 if key == pygame.K_RIGHT else -1)
            self.place = min(max(wanted, 0), len(self._moments) - 1)
            self.paused, self._spent = True, 0.0

    def _draw(self, moment: Moment, surface: Surface) -> None:
        self._theatre.draw(surface, moment)
        width, height = self._theatre.size
        surface.fill(SLATE, (0, height, width, _HINT_HEIGHT))
        space = "Paused. Space: go on" if self.paused else "Space: pause"
        hint = f"{space}      Up, Down: speed {self.speed:g}x      Left, Right: step      Esc: quit"
        draw_text(surface, hint, (width // 2, height + _HINT_HEIGHT // 2), 19, LINE)


def _durations(moments: list[Moment]) -> list[float]:
    """Each moment's seconds on the screen. An episode's first and last linger."""
    pairs = zip(moments, [*moments[1:], Moment(0)], strict=True)
    return [_STEP_SECONDS if now.steps and then.steps else _PAUSE_SECONDS for now, then in pairs]

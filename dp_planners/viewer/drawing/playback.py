"""Rollouts with the policy drawn over them, in a window or in a file."""

from collections.abc import Iterator
from contextlib import closing
from functools import lru_cache, partial

from PIL import Image
from pygame import Rect, Surface

from dp_envs import Moment, TabularEnv
from dp_envs.interop.environment import Env, time_limit
from dp_envs.layouts.layout import GridLayout
from dp_envs.narration.narrator import Narrator
from dp_envs.rendering import GridScene, PlainScene, Scene, Window, draw_text, has_display
from dp_envs.rendering.palette import INK, MUTED, PAPER
from dp_envs.support.files import FilePath
from dp_planners.agents.rollout import Episode, rollout
from dp_planners.planners.base import PolicyLike
from dp_planners.solving.api import evaluate, solve
from dp_planners.solving.problems import Problem
from dp_planners.solving.solution import Solution
from dp_planners.viewer.content.choices import as_env, with_time_to_cross
from dp_planners.viewer.content.sheet import Sheet, short
from dp_planners.viewer.content.witness import Witness
from dp_planners.viewer.drawing.grid import GridPanel
from dp_planners.viewer.drawing.images import check_path, save_animation, to_image
from dp_planners.viewer.drawing.view import policy_panel

_STEP_SECONDS, _PAUSE_SECONDS = 0.35, 0.9
_SIDE_WIDTH = 480
_MOST_FRAMES = 1500


def play(
    problem: Problem,
    agent: PolicyLike | None = None,
    *,
    record: FilePath | None = None,
    episodes: int = 1,
    seed: int | None = None,
    max_steps: int | None = None,
) -> list[Episode]:
    """Watch an agent play, and return the episodes that were begun.

    Closing the window ends the show.

    Args:
        problem: An environment, its id, an `MDP` or a `P` table.
        agent: A `Solution`, or any policy that `evaluate` takes; by default, the optimal plan.
        record: A .gif, .webp or .png file to write, in place of opening a window.
        episodes: How many to play.
        seed: Seeds the environment and the agent's own draws.
        max_steps: Where to cut an episode short. By default as for `rollout`, but in a large
            room the usual time limit grows to four steps for each cell.
    """
    if record is not None:
        check_path(record, moving=True)
    elif not has_display():
        raise ValueError("there is no display: pass record='rollout.gif' to write an animation")
    env = Witness(with_time_to_cross(as_env(problem)))
    solution = solve(env) if agent is None else agent
    if not isinstance(solution, Solution):
        solution = evaluate(env, solution)
    played = rollout(env, solution, episodes=episodes, seed=seed, max_steps=max_steps)
    theatre = Theatre(env, solution)
    if record is None:
        return played[: theatre.show(env.moments)]
    if len(env.moments) > _MOST_FRAMES:
        raise ValueError(
            f"the recording would have {len(env.moments):,} frames, and the limit is "
            f"{_MOST_FRAMES:,}: ask for fewer episodes or steps"
        )
    save_animation(theatre.frames(env.moments), record)
    return played


class Theatre:
    """The environment's own scene. The policy is on its floor if it is a grid, else beside it."""

    def __init__(self, env: Env, solution: Solution) -> None:
        self._solution, self._layout = solution, solution.mdp.layout
        self._sheet_at = lru_cache(maxsize=1)(partial(Sheet.as_played, solution))
        self._limit = time_limit(env)
        self._floor: GridPanel | None = None
        self._scene: Scene[Narrator]
        bare, layout = env.unwrapped, self._layout
        if isinstance(bare, TabularEnv):
            self._scene = bare.scene
        else:
            self._scene = PlainScene(Narrator(solution.mdp))
        if isinstance(layout, GridLayout):
            self._floor = GridPanel(layout, Scene.stage)
            if isinstance(self._scene, GridScene):
                self._floor.grid = self._scene.grid
            else:
                self._scene = _BareGridScene(Narrator(solution.mdp), self._floor)
        self.size = Scene.size[0] + (0 if self._floor else _SIDE_WIDTH), Scene.size[1]

    def draw(self, surface: Surface, moment: Moment) -> None:
        horizon, t = self._solution.horizon, self._time(moment.steps)
        sheet = self._sheet_at(t)
        if floor := self._floor:
            self._scene.draw(surface, moment, partial(self._draw_floor, floor, sheet, moment.state))
        else:
            surface.fill(PAPER)
            surface.fill(INK, (0, 656, surface.width, 64))
            self._scene.draw(surface, moment)
            side = Rect(Scene.size[0] - 8, Scene.stage.top + 8, _SIDE_WIDTH - 16, 552)
            panel = policy_panel(self._layout, side, moment.state)
            panel.draw(surface, sheet)
            if not moment.terminated:
                panel.draw_agent(surface, moment.state)
        if not moment.terminated and moment.steps not in (horizon, self._limit):
            action = self._scene.narrator.action_name(self._solution._action(moment.state, t))
            plan = f"    Next: {action}" if self._solution.deterministic else ""
            note, area = f"Value {short(sheet.values[moment.state], 7)}{plan}", Scene.note_area
            place = surface.width - Scene.stage.left, area.centery
            room = place[0] - area.left
            draw_text(surface, note, place, 28, MUTED, anchor="midright", max_width=room)

    def frames(self, moments: list[Moment]) -> Iterator[tuple[Image.Image, float]]:
        surface = Surface(self.size, depth=32)
        for moment, seconds in _timed(moments):
            self.draw(surface, moment)
            yield to_image(surface), seconds

    def show(self, moments: list[Moment]) -> int:
        """Play the moments in a window, and return the number of episodes begun."""
        begun = 0
        with closing(Window(self.size, self._layout.title)) as window:
            for moment, seconds in _timed(moments):
                begun += moment.steps == 0
                self.draw(window.surface, moment)
                window.show(seconds)
                if window.closed:
                    break
        return begun

    def _time(self, steps: int) -> int:
        """The plan's own time step, as `rollout` reckons it."""
        horizon, own = self._solution.horizon, self._solution.time_limit
        if horizon is not None:
            return min(steps, horizon - 1)
        if own is None or self._limit is None or self._limit > own:
            return 0
        return min(own - self._limit + steps, own - 1)

    def _draw_floor(self, floor: GridPanel, sheet: Sheet, state: int, surface: Surface) -> None:
        has_own_legend = isinstance(self._scene, GridScene)
        (floor.draw_cells if has_own_legend else floor.draw)(surface, sheet)
        floor.clear(surface, state)


class _BareGridScene(Scene[Narrator]):
    """A grid that has no scene of ours: the policy's picture is all its scenery."""

    def __init__(self, narrator: Narrator, floor: GridPanel) -> None:
        super().__init__(narrator)
        self._floor = floor

    def _draw_moment(self, surface: Surface, moment: Moment) -> None:
        self._floor.draw_agent(surface, moment.state)


def _timed(moments: list[Moment]) -> Iterator[tuple[Moment, float]]:
    """Each moment with its seconds on the screen. An episode's first and last linger."""
    for moment, following in zip(moments, [*moments[1:], Moment(0)], strict=True):
        yield moment, _STEP_SECONDS if moment.steps and following.steps else _PAUSE_SECONDS

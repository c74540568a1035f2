"""Pictures and recordings of planning. None needs a display."""

import dataclasses
import io
import math
from collections.abc import Iterator
from typing import Unpack

import numpy as np
from PIL import Image
from pygame import Rect, Surface

from dp_envs.layouts.layout import Layout, PlaneLayout
from dp_envs.rendering import draw_text
from dp_envs.rendering.palette import MUTED, PAPER
from dp_envs.support import parameters
from dp_envs.support.arrays import Flags
from dp_envs.support.files import FilePath
from dp_planners.planners.base import Planner
from dp_planners.planners.policy_iteration import PolicyIteration
from dp_planners.planners.registry import as_planner
from dp_planners.solving.api import Settings, iterate, solve
from dp_planners.solving.policies import action_table
from dp_planners.solving.problems import Problem, as_mdp
from dp_planners.solving.solution import Solution
from dp_planners.viewer.content.choices import TEXTBOOK_PLANNER, as_env, sweeps_q
from dp_planners.viewer.content.sheet import Sheet, criterion_words, method_words, progress_words
from dp_planners.viewer.drawing.images import check_path, finished, save_animation
from dp_planners.viewer.drawing.view import panels, policy_panel, tiles, value_panel

_SIZE = (1000, 760)
_HEADER = 84
_TILE = (540, 620)
_MOST_POLICIES = 8
_STEPS_ALL_RECORDED = 30


def plot(
    solution: Solution | Problem, path: FilePath | None = None, *, q: bool = False, t: int = 0
) -> Image.Image:
    """The picture of a solution, as a Pillow image.

    Args:
        solution: A `Solution`, or a problem, which is solved first.
        path: Where to save it too, in the format that its suffix names.
        q: Whether to show Q in place of V.
        t: With a horizon or a time limit, the time step to show.
    """
    solution = solution if isinstance(solution, Solution) else solve(solution)
    t = parameters.integer("t", t, 0, (solution.horizon or solution.time_limit or 1) - 1)
    surface, area = _page(_SIZE, solution, t)
    for panel in panels(solution.mdp.layout, area, q=q):
        panel.draw(surface, Sheet.of(solution, t))
    return finished(surface, path)


def png_of(solution: Solution) -> bytes:
    plot(solution).save(buffer := io.BytesIO(), "PNG")
    return buffer.getvalue()


def record(
    problem: Problem,
    path: FilePath,
    planner: str | Planner = TEXTBOOK_PLANNER,
    *,
    q: bool | None = None,
    **settings: Unpack[Settings],
) -> Solution:
    """Animate the steps of `iterate`, and return the last.

    The first 30 steps are all shown, and later ones ever more sparsely.

    Args:
        problem: An environment, its id, an `MDP` or a `P` table.
        path: The file to write: .gif, .webp or .png.
        planner: A name from `planner_names()`, or a `Planner`.
        q: Whether to show Q in place of V. By default, if the planner sweeps Q.
        **settings: The keywords of `solve`, such as `gamma` and `tol`.
    """
    steps = iterate(problem, planner, **settings)
    last: list[Solution] = []
    show_q = sweeps_q(planner) if q is None else q

    def frames() -> Iterator[tuple[Image.Image, float]]:
        due = 1
        for solution in steps:
            last[:] = [solution]
            if solution.iterations >= due:
                due += 1 if due < _STEPS_ALL_RECORDED else due // 4
                yield plot(solution, q=show_q), 0.6 if solution.iterations <= 10 else 0.2
        yield plot(solution, q=show_q), 2.5

    save_animation(frames(), path)
    return last[0]


def plot_policies(
    problem: Problem,
    path: FilePath | None = None,
    planner: str | Planner | None = None,
    **settings: Unpack[Settings],
) -> Image.Image:
    """Each policy that a planner goes through, up to eight, then the last one's values.

    Args:
        problem: An environment, its id, an `MDP` or a `P` table.
        path: Where to save the picture too.
        planner: By default policy iteration, which on car rental starts from moving no cars: Sutton
            and Barto's figure 4.2.
        **settings: The keywords of `solve`, such as `gamma` and `tol`.
    """
    if path is not None:
        check_path(path, moving=False)
    mdp = as_mdp(env := as_env(problem))
    layout = mdp.layout
    planner = _policy_iteration(layout) if planner is None else as_planner(planner)
    policies: list[Flags] = []
    if planner.goal.initial_policy is not None:
        table = action_table(planner.goal.initial_policy, mdp.action_mask)
        policies.append(table > 0 if table.ndim == 2 else table[:, None] == range(mdp.n_actions))
    first = 0 if policies else 1
    for solution in iterate(env, planner, **settings):
        sheet = Sheet.of(solution)
        if not policies or (sheet.best != policies[-1]).any():
            policies.append(sheet.best)

    shown = np.unique(np.linspace(0, len(policies) - 1, _MOST_POLICIES).round().astype(int))
    columns = min(len(shown) + 1, 3)
    rows = math.ceil((len(shown) + 1) / columns)
    size = columns * _TILE[0] + 40, rows * _TILE[1] + _HEADER + 12
    surface, area = _page(size, solution)
    places = tiles(area, rows, columns)
    for place, number in zip(places, [*shown.tolist(), None], strict=False):
        name = f"Policy {first + (len(policies) - 1 if number is None else number)}"
        body = Rect(place.left + 10, place.top + 48, place.width - 20, place.height - 56)
        if number is None:
            name = f"Values of {name.lower()}"
            value_panel(layout, body).draw(surface, sheet)
        else:
            policy = dataclasses.replace(sheet, best=policies[number])
            policy_panel(layout, body).draw(surface, policy)
        draw_text(surface, name, (place.centerx, place.top + 24), 32)
    return finished(surface, path)


def _policy_iteration(layout: Layout) -> Planner:
    if isinstance(layout, PlaneLayout) and layout.idle_action is not None:
        return PolicyIteration(initial_policy=np.full(len(layout.states), layout.idle_action))
    return PolicyIteration()


def _page(size: tuple[int, int], solution: Solution, t: int = 0) -> tuple[Surface, Rect]:
    surface = Surface(size, depth=32)
    surface.fill(PAPER)
    time = f", time step {t}" if solution.horizon or solution.time_limit else ""
    settings = f"{method_words(solution)}, {criterion_words(solution)}{time}"
    draw_header(surface, solution.mdp.layout.title, settings, progress_words(solution))
    return surface, Rect(20, _HEADER, size[0] - 40, size[1] - _HEADER - 12)


def draw_header(surface: Surface, title: str, settings: str, progress: str) -> None:
    width = surface.width - 40
    name = draw_text(surface, title, (20, 26), 30, anchor="midleft", max_width=width * 2 // 5)
    room = width - name.width - 30
    draw_text(surface, progress, (20 + width, 26), 24, anchor="midright", max_width=room)
    settings = settings[0].upper() + settings[1:]
    draw_text(surface, settings, (20, 59), 22, MUTED, anchor="midleft", max_width=width)

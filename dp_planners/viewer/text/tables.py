"""Solutions as text, laid out as the problem is."""

import textwrap
from collections.abc import Iterable, Sequence
from functools import partial

import numpy as np
from tabulate import tabulate

from dp_envs import Move
from dp_envs.layouts.layout import GridLayout, Layout, LineLayout, PlaneLayout
from dp_envs.narration.wording import counted
from dp_envs.support.arrays import Flags, Floats
from dp_planners.solving.api import solve
from dp_planners.solving.problems import Problem
from dp_planners.solving.solution import Solution
from dp_planners.viewer.content.sheet import (
    Sheet,
    criterion_words,
    method_words,
    progress_words,
    return_words,
)
from dp_planners.viewer.text.shown import Shown, joined

_ARROWS = {Move.LEFT: "<", Move.UP: "^", Move.DOWN: "v", Move.RIGHT: ">"}
_MOST_ROWS, _MOST_COLUMNS, _MOST_LISTED = 40, 25, 120
_PAGE_WIDTH = 120
_SAMPLE = 10


def describe(solution: Solution | Problem, *, q: bool = False) -> str:
    """The values and best actions as text, which a notebook shows as tables.

    A large model is summarised.

    Args:
        solution: A `Solution`, or a problem, which is solved first.
        q: Whether to add the table of Q.
    """
    solution = solution if isinstance(solution, Solution) else solve(solution)
    mdp, layout = solution.mdp, solution.mdp.layout
    size = f"{counted(mdp.n_states, 'state')}, {counted(mdp.n_actions, 'action')}"
    heading = [
        f"{layout.title}: {size}, {criterion_words(solution)}",
        f"{method_words(solution)}: {progress_words(solution)}",
    ]
    if words := return_words(solution):
        heading.append(words)
    if solution.gain is not None:
        heading.append("The values are biases, and the bound is on the average reward")
    if solution.horizon or solution.time_limit:
        heading.append("The tables are for the first time step")
    if _fits(layout):
        parts = sheet_tables(layout, Sheet.of(solution), solution.evaluated, _PAGE_WIDTH)
        states = range(mdp.n_states)
    else:
        parts, states = _summary(solution), range(min(_SAMPLE, mdp.n_states))
    if q:
        parts.append(q_table(layout, Sheet.of(solution), states))
    return joined(["\n".join(heading), *parts], "\n\n")


def sheet_tables(
    layout: Layout, sheet: Sheet, evaluated: bool, width: int | None = None
) -> list[str]:
    """Values and best actions. Values have three decimals, unless `width` leaves no room."""
    name = "Greedy actions" if evaluated else "Policy"
    if isinstance(layout, GridLayout | PlaneLayout):
        values = _arranged(layout, _numbers(sheet.values, layout.shape[1], width))
        if isinstance(layout, GridLayout):
            return [
                joined(["Values", values]),
                joined([name, _arranged(layout, _arrows(layout, sheet))]),
            ]
        actions = _arranged(layout, [action_names(layout, best, 2, "/") for best in sheet.best])
        axes = f"rows: {layout.axes[0]}; columns: {layout.axes[1]}"
        return [
            joined([f"Values ({axes})", values]),
            joined([f"{name}: {layout.action_axis} ({axes})", actions]),
        ]
    states, headers = range(len(layout.states)), [layout.state_heading, "value", name.lower()]
    if isinstance(layout, LineLayout):
        states, headers[0] = layout.live, layout.state_axis
    rows = [
        (layout.state_name(s), f"{sheet.values[s]:z.3f}", action_names(layout, sheet.best[s]))
        for s in states
    ]
    return [text_table(rows, headers, left=(2,))]


def q_table(layout: Layout, sheet: Sheet, states: Iterable[int]) -> str:
    rows = [
        [layout.state_name(state)]
        + [
            f"{value:z.3f}" if legal else "-"
            for value, legal in zip(sheet.q_values[state], sheet.legal[state], strict=True)
        ]
        for state in states
    ]
    return joined(["Q values", text_table(rows, [layout.state_heading, *map(str, layout.actions)])])


def action_names(layout: Layout, chosen: Flags, most: int = 8, separator: str = ", ") -> str:
    actions = np.flatnonzero(chosen).tolist()
    names = [layout.action_name(action) for action in actions[:most]]
    return separator.join(names + ["..."] * (len(actions) > most))


def text_table(
    rows: Sequence[Sequence[object]], headers: Sequence[str] = (), left: Sequence[int] = ()
) -> Shown:
    """Columns are aligned to the right, but for those numbered in `left`."""
    sides = ["left" if column in left else "right" for column in range(len(rows[0]))]
    table = partial(tabulate, rows, headers, disable_numparse=True, colalign=sides)
    return Shown(table("simple" if headers else "plain"), partial(table, "html"))


def _fits(layout: Layout) -> bool:
    if isinstance(layout, GridLayout | PlaneLayout):
        return layout.shape[0] <= _MOST_ROWS and layout.shape[1] <= _MOST_COLUMNS
    return len(layout.states) <= _MOST_LISTED


def _numbers(values: Floats, columns: int, width: int | None) -> list[str]:
    for decimals in (3, 2, 1, 0):
        texts = [f"{value:z.{decimals}f}" for value in values]
        fits = width is None or (max(map(len, texts)) + 2) * columns <= width
        if fits or np.abs(values).max() < 10 ** (3 - decimals):
            break
    return texts


def _arrows(layout: GridLayout, sheet: Sheet) -> list[str]:
    signs = [(layout.moves.index(move), sign) for move, sign in _ARROWS.items()]
    return [
        "".join(sign for action, sign in signs if best[action]) if walkable else mark
        for best, walkable, mark in zip(sheet.best, layout.walkable(), layout.marks, strict=True)
    ]


def _arranged(layout: GridLayout | PlaneLayout, texts: list[str]) -> str:
    rows = [[texts[state] for state in row] for row in layout.cells()]
    if isinstance(layout, PlaneLayout):
        rows = [[f"{number}:", *row] for number, row in enumerate(rows)]
        rows.append([".", *map(str, range(layout.shape[1]))])
    table = text_table(rows[::-1])
    return Shown(textwrap.indent(table, "  "), table.markup)


def _summary(solution: Solution) -> list[str]:
    layout = solution.mdp.layout
    first = solution.at(0)
    values, policy = first.values, first.policy
    low, high = int(values.argmin()), int(values.argmax())
    spread = (
        f"Lowest value {values[low]:z.3f} (state {layout.state_name(low)}), "
        f"mean {values.mean():z.3f}, highest {values[high]:z.3f} (state {layout.state_name(high)})"
    )
    counts = np.bincount(policy)
    commonest = [a for a in np.argsort(-counts, kind="stable")[:_SAMPLE].tolist() if counts[a]]
    shares = [(layout.action_name(action), f"{counts[action]:,}") for action in commonest]
    likeliest = np.argsort(-solution.mdp.start, kind="stable")[:_SAMPLE].tolist()
    sample = [
        (layout.state_name(state), f"{values[state]:z.3f}", layout.action_name(policy[state]))
        for state in likeliest
    ]
    return [
        spread,
        joined(["Commonest actions", text_table(shares, ["action", "states"])]),
        joined(
            [
                f"{len(sample)} of {len(values):,} states, likeliest starts first",
                text_table(sample, [layout.state_heading, "value", "action"], left=(2,)),
            ]
        ),
    ]

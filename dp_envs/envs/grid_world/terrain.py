"""Reads a grid's cells, wind and jumps."""

import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

from dp_envs.layouts.grid import Cell, Landmark
from dp_envs.support import parameters

Cells = str | Sequence[str | Sequence[str | float]]
Place = tuple[int, int]
Jumps = Sequence[tuple[Place, Place, float]]

_PLAIN = {
    spelling: str(cell)
    for cell in (Cell.FLOOR, Cell.OBSTACLE, Cell.START)
    for spelling in (str(cell), cell.lower())
}
_PACKED_CELL = re.compile(r"[+-]?\d+|.")
# As text comes from a slide or from a file that Windows saved.
_TIDY = str.maketrans({"\N{MINUS SIGN}": "-", "\N{EN DASH}": "-", "\ufeff": None, ",": " "})


class Jump(NamedTuple):
    target: int
    reward: float


@dataclass(frozen=True)
class Terrain:
    """A checked grid, with row 0 at the top.

    Attributes:
        shape: The numbers of rows and of columns.
        marks: For each state, a `Cell`; or for a numbered cell, a goal, or a hole if it is below 0.
        exits: The number in each numbered cell, by state.
        wind: For each column, how many cells it pushes upwards.
        jumps: By the state from which each starts.
    """

    shape: tuple[int, int]
    marks: str
    exits: Mapping[int, float]
    wind: tuple[int, ...]
    jumps: Mapping[int, Jump]

    @classmethod
    def read(cls, cells: Cells, wind: Sequence[int] | None, jumps: Jumps) -> Self:
        rows = _rows(cells)
        shape = len(rows), len(rows[0])
        marks: list[str] = []
        exits: dict[int, float] = {}
        for row, line in enumerate(rows):
            if len(line) != shape[1]:
                raise ValueError(
                    f"cells: row {row} has {len(line)} cells, but row 0 has {shape[1]}"
                )
            for column, cell in enumerate(line):
                mark = _PLAIN.get(cell.strip()) if isinstance(cell, str) else None
                if mark is None:
                    exits[len(marks)] = number = _number(cell, (row, column))
                    mark = Landmark.HOLE if number < 0 else Landmark.GOAL
                marks.append(mark)
        text = "".join(marks)
        return cls(shape, text, exits, _wind(wind, shape[1]), _jumps(jumps, shape, text))


def _listed(name: str, given: object, what: str) -> list[Any]:
    if isinstance(given, Iterable) and not isinstance(given, str | bytes | Mapping | set):
        return list(given)
    raise ValueError(f"{name} must be {what}, not {given!r:.80}")


def _rows(cells: Cells) -> list[list[Any]]:
    if isinstance(cells, str):
        cells = cells.translate(_TIDY).strip().splitlines()
    rows = [
        _split(row) if isinstance(row, str) else _listed("a row of cells", row, "text or a list")
        for row in _listed("cells", cells, "a list of rows")
    ]
    if not any(rows):
        raise ValueError("cells is empty: it needs at least one row of cells")
    return rows


def _split(row: str) -> list[str]:
    words = row.translate(_TIDY).split()
    if len(words) != 1:
        return words
    if re.search(r"\d\.\d", row):
        raise ValueError(
            f"cells: in the row {row!r:.80}, a dot between digits may be floor or a decimal point. "
            "Set the cells apart with spaces, or give the row as a list"
        )
    return _PACKED_CELL.findall(words[0])


def _number(cell: object, place: Place) -> float:
    with suppress(ValueError):
        number = float(cell.translate(_TIDY)) if isinstance(cell, str) else cell
        return parameters.number("cell", number)
    raise ValueError(
        f"cells: {cell!r:.40} at {place} is none of '.', '#' (wall), 'S' (start) or a finite number"
    )


def _wind(wind: Sequence[int] | None, width: int) -> tuple[int, ...]:
    if wind is None:
        return (0,) * width
    strengths = _listed("wind", wind, "a list with an integer for each column")
    if len(strengths) != width:
        raise ValueError(f"wind has {len(strengths)} numbers, but there are {width} columns")
    return tuple(parameters.integer("wind", each, -(10**9), 10**9) for each in strengths)


def _jumps(jumps: Jumps, shape: tuple[int, int], marks: str) -> dict[int, Jump]:
    form = "a list of ((row, column), (row, column), reward)"

    def state_at(row: object, column: object) -> int:
        state = shape[1] * parameters.integer("a row in jumps", row, 0, shape[0] - 1)
        state += parameters.integer("a column in jumps", column, 0, shape[1] - 1)
        if marks[state] == Cell.OBSTACLE:
            raise ValueError(f"jumps: ({row}, {column}) is a wall")
        return state

    found: dict[int, Jump] = {}
    for jump in _listed("jumps", jumps, form):
        try:
            (row, column), (to_row, to_column), reward = jump
        except (TypeError, ValueError):
            raise ValueError(f"jumps must be {form}, and one is {jump!r:.80}") from None
        source = state_at(row, column)
        if source in found or marks[source] not in _PLAIN:
            has = "another jump" if source in found else "a number, and ends the episode"
            raise ValueError(f"jumps: ({row}, {column}) already has {has}")
        paid = parameters.number("a reward in jumps", reward)
        found[source] = Jump(state_at(to_row, to_column), paid)
    return found

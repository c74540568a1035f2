"""The robot's room, and its map file."""

import csv
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from dp_envs.layouts.grid import Cell
from dp_envs.model.validation import check_size
from dp_envs.support import parameters
from dp_envs.support.files import replacing
from dp_envs.support.text import decoded, read_bytes

_UNKNOWN = re.compile(r"[^.#CRScrs\s]")
_FILE_NAME = re.compile(r".*\w\.(txt|map|csv|tsv)")
_EMPTY = "layout is empty: it needs at least one row of cells"
_BYTE_ORDER_MARK = "\ufeff"


@dataclass(frozen=True)
class Room:
    """A rectangle of cells. Make one with `parse`, `load` or `random`.

    Attributes:
        rows: One string of `Cell` characters for each row, from top to bottom, as a map is typed.
    """

    rows: tuple[str, ...]

    @classmethod
    def parse(cls, layout: "str | Sequence[str] | Room") -> Self:
        """Read the map `layout`, as text or as a list of rows. Case and spacing do not matter.

        Cells may be set apart by tabs, commas or semicolons, and then a blank one is floor.
        """
        if isinstance(layout, Room):
            layout = layout.rows
        try:
            text = layout if isinstance(layout, str) else "\n".join(map(_row_text, layout))
        except (AttributeError, TypeError):
            raise ValueError(f"layout must be text or a list of rows, not {layout!r}") from None
        if _FILE_NAME.fullmatch(text):
            raise ValueError(f"layout takes a map's text. For a file, pass layout=Path({text!r})")
        lines = text.lstrip(_BYTE_ORDER_MARK).splitlines()
        if separator := _separator(lines):
            return cls(_spreadsheet_rows(lines, separator))
        rows = ["".join(line.split()).upper() for line in lines]
        filled = [number for number, row in enumerate(rows) if row]
        if not filled:
            raise ValueError(_EMPTY)
        for number in range(filled[0], filled[-1] + 1):
            _check_line(lines[number], number + 1, len(rows[number]), len(rows[filled[0]]))
        return cls(tuple(rows[filled[0] : filled[-1] + 1]))

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Read the map file at `path`, which is text."""
        try:
            return cls.parse(decoded(read_bytes(path)))
        except ValueError as error:
            raise ValueError(f"{path}: {error}") from None

    @classmethod
    def random(
        cls,
        height: int,
        width: int | None = None,
        *,
        obstacle_share: float = 0.1,
        chargers: int = 1,
        rubbish: int = 1,
        seed: int | None = None,
    ) -> Self:
        """A room with everything placed at random. Obstacles may wall some cells in.

        Args:
            height: The number of rows.
            width: The number of columns; by default, `height`.
            obstacle_share: The share of the cells that are obstacles.
            chargers: The number of chargers.
            rubbish: The number of cells with rubbish.
            seed: The same seed gives the same room.
        """
        height = parameters.integer("height", height, 1)
        width = height if width is None else parameters.integer("width", width, 1)
        check_size(height * width, 4, cause=f"height={height} and width={width}")
        share = parameters.probability("obstacle_share", obstacle_share)
        counts = {
            Cell.OBSTACLE: int(share * height * width),
            Cell.CHARGER: parameters.integer("chargers", chargers),
            Cell.RUBBISH: parameters.integer("rubbish", rubbish),
        }
        counts[Cell.FLOOR] = height * width - sum(counts.values())
        if counts[Cell.FLOOR] < 1:
            raise ValueError("obstacle_share, chargers and rubbish leave no floor in this room")
        codes = np.array([ord(cell) for cell in counts], np.uint8).repeat(list(counts.values()))
        np.random.default_rng(seed).shuffle(codes)
        return cls(tuple(row.tobytes().decode() for row in codes.reshape(height, width)))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the map to `path`. If that fails, a file that was there stays whole."""
        with replacing(path) as draft:
            draft.write_text(f"{self}\n", encoding="utf-8")

    @property
    def shape(self) -> tuple[int, int]:
        """The numbers of rows and of columns."""
        return len(self.rows), len(self.rows[0])

    @property
    def marks(self) -> str:
        """The cells in the order of the states, bottom row first."""
        return "".join(reversed(self.rows))

    def holds(self, cell: str) -> NDArray[np.bool_]:
        """For each state, whether it holds `cell`."""
        return np.frombuffer(self.marks.encode(), np.uint8) == ord(cell)

    def cell_at(self, state: int) -> Cell:
        """What `state` holds. States count from the bottom left, row by row."""
        row, column = divmod(state, self.shape[1])
        return Cell(self.rows[-1 - row][column])

    def with_cell(self, state: int, cell: Cell) -> Self:
        """A new room, in which `state` holds `cell`."""
        height, width = self.shape
        row, column = divmod(parameters.integer("state", state, 0, height * width - 1), width)
        rows = list(self.rows)
        rows[-1 - row] = rows[-1 - row][:column] + Cell(cell) + rows[-1 - row][column + 1 :]
        return type(self)(tuple(rows))

    def __str__(self) -> str:
        return "\n".join(self.rows)


def _row_text(row: Sequence[str]) -> str:
    if isinstance(row, str):
        return row.rstrip("\r\n")
    cells = [cell if cell is None or cell.strip() else None for cell in row]
    return "".join(cell or Cell.FLOOR for cell in cells) if None in cells else "".join(row)


def _separator(lines: list[str]) -> str | None:
    """What sets the cells apart, if a spreadsheet wrote them. A tab may be mere spacing."""
    text = "\n".join(lines)
    if found := re.search("[,;]", text):
        return found.group()
    rows = [line.split("\t") for line in lines if line.strip(" ")]
    if "\t" not in text or any(len(cell.strip(' "')) > 1 for row in rows for cell in row):
        return None
    if any("\t" in line.strip() for line in lines) or len(set(map(len, rows))) == 1:
        return "\t"
    return None


def _spreadsheet_rows(lines: list[str], separator: str) -> tuple[str, ...]:
    """A blank cell is floor. But where floor is typed as a dot, blank edges are a margin."""
    numbered = [(number, line) for number, line in enumerate(lines, 1) if line.strip(" ")]
    numbered = numbered[1:] if numbered[0][1].strip() == f"sep={separator}" else numbered
    grid = []
    for number, line in numbered:
        cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
        grid.append([cell.strip().upper() for cell in cells])
        for column, cell in enumerate(grid[-1], 1):
            if len(cell) > 1 or _UNKNOWN.match(cell):
                raise _unknown(f"line {number}, cell {column}", cells[column - 1])
    if not any(map(any, grid)):
        raise ValueError(_EMPTY)
    widths = list(map(len, grid))
    marks = np.array([row + [""] * (max(widths) - len(row)) for row in grid])
    rows, columns = (marks != "").nonzero()
    core = marks[rows.min() : rows.max() + 1, columns.min() : columns.max() + 1]
    if (marks == Cell.FLOOR).any() and (core != "").all():
        return tuple(map("".join, core))
    for (number, _), width in zip(numbered, widths, strict=True):
        if width != widths[0]:
            raise ValueError(
                f"layout line {number}: this row has {width} cells, but the first has {widths[0]}. "
                "Blank cells count, so type a dot in those at the ends of the rows"
            )
    return tuple("".join(cell or Cell.FLOOR for cell in row) for row in grid)


def _unknown(place: str, text: str) -> ValueError:
    known = ", ".join(f"{cell} {cell.name.lower()}" for cell in Cell)
    return ValueError(f"layout {place}: unknown character {text!r}. Cells are: {known}")


def _check_line(line: str, number: int, n_cells: int, width: int) -> None:
    if unknown := _UNKNOWN.search(line):
        raise _unknown(f"line {number}, column {unknown.start() + 1}", unknown.group())
    if n_cells != width:
        columns = [cell.start() + 1 for cell in re.finditer(r"\S", line)]
        column = columns[width] if n_cells > width else len(line.rstrip()) + 1
        raise ValueError(
            f"layout line {number}, column {column}: "
            f"this row has {n_cells} cells, but the first has {width}"
        )

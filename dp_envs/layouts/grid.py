"""Moves and marks on a grid whose row 0 is at the bottom. State = width * row + column."""

from enum import IntEnum, StrEnum

import numpy as np

from dp_envs.support.arrays import Ints


class Cell(StrEnum):
    """What a cell of a room holds. Each value is its character in a map."""

    FLOOR = "."
    OBSTACLE = "#"
    CHARGER = "C"
    RUBBISH = "R"
    START = "S"


class Landmark(StrEnum):
    """What other grids have, besides the cells of a room."""

    GOAL = "G"
    HOLE = "H"
    CLIFF = "X"


class Move(IntEnum):
    """The four actions of our grids."""

    UP = 0
    DOWN = 1
    LEFT = 2
    RIGHT = 3


MOVE_LABELS = tuple(move.name.lower() for move in Move)
OPPOSITE = [Move.DOWN, Move.UP, Move.RIGHT, Move.LEFT]


def neighbours(height: int, width: int) -> Ints:
    """Shape (states, 4): where each move leads. A move off the grid stays."""
    states = np.arange(height * width, dtype=np.int32).reshape(height, width)
    targets = states[..., None].repeat(len(Move), axis=-1)
    targets[:-1, :, Move.UP] = states[1:]
    targets[1:, :, Move.DOWN] = states[:-1]
    targets[:, 1:, Move.LEFT] = states[:, :-1]
    targets[:, :-1, Move.RIGHT] = states[:, 1:]
    return targets.reshape(-1, len(Move))


def around(place: int, length: int, span: int) -> slice:
    """Up to `span` of `length` rows or columns, with `place` as near the middle as can be."""
    first = max(0, min(place - span // 2, length - span))
    return slice(first, first + span)

"""The parameters of three well-known grids."""

FOUR_BY_THREE = {
    "title": "Four by three",
    "cells": [". . . 1", ". # . -1", "S . . ."],
    "step_reward": -0.04,
    "slip": 0.1,
    "gamma": 1.0,
}
"""Russell and Norvig's."""

JUMP_GRID = {
    "title": "Jump grid",
    "cells": ["....."] * 5,
    "bump_reward": -1.0,
    "jumps": [((0, 1), (4, 1), 10.0), ((0, 3), (2, 3), 5.0)],
}
"""Sutton and Barto's example 3.5."""

WINDY_GRID = {
    "title": "Windy grid",
    "cells": [*["." * 10] * 3, "S......0..", *["." * 10] * 3],
    "step_reward": -1.0,
    "wind": [0, 0, 0, 1, 1, 1, 2, 2, 1, 0],
    "gamma": 1.0,
}
"""Sutton and Barto's example 6.5."""

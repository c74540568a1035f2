"""Reads numbers that are given for each state: features, potentials."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from dp_envs.model import validation
from dp_envs.support.arrays import Floats

ByState = ArrayLike | Callable[[int], ArrayLike]


def read_by_state(name: str, given: ByState, n_states: int) -> Floats:
    """A copy of an array whose first axis is the state, or the answers of a function of it."""
    rows: Any = [given(state) for state in range(n_states)] if callable(given) else given
    rows = rows.toarray() if hasattr(rows, "toarray") else rows
    table = validation.as_floats(name, rows, copy=True)
    if table.shape[:1] != (n_states,) or not table.size:
        raise ValueError(
            f"{name} must have an entry for each of the {n_states} states, not shape {table.shape}"
        )
    finite = np.isfinite(table).reshape(n_states, -1).all(axis=1)
    if not finite.all():
        state = finite.argmin()
        raise ValueError(f"{name} must be finite, but state {state} has {table[state]}")
    return table

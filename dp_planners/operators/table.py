"""A listed operator as one argument of a kernel."""

from typing import NamedTuple

import numpy as np

from dp_envs.support.arrays import Floats, Ints
from dp_planners.operators.bellman import Bellman, entries_of
from dp_planners.operators.jit import unsigned

_NONE = np.zeros(0)


class Table(NamedTuple):
    """`exits` and `cancelled` are empty where the operator has none."""

    first_pair: Ints
    starts: Ints
    columns: Ints
    weights: Floats
    rewards: Floats
    exits: Floats
    cancelled: Floats
    gamma: float
    precision: float


def table_of(bellman: Bellman) -> Table:
    exits, cancelled = (
        _NONE if each is None else np.ascontiguousarray(each)
        for each in (bellman.exits, bellman.cancelled)
    )
    rows = unsigned(bellman.first_pair), *entries_of(bellman), bellman.rewards
    return Table(*rows, exits, cancelled, bellman.gamma, bellman.facts.precision)


def steps_over(table: Table) -> int:
    """About how many steps a kernel takes to read all of it."""
    return len(table.columns) + 2 * len(table.rewards)

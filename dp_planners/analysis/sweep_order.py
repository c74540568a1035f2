"""The order in which to sweep a strong component, so that values travel far in each sweep."""

import numpy as np

from dp_envs.support.arrays import Ints
from dp_planners.analysis.components import strong_components
from dp_planners.operators.jit import compiled
from dp_planners.operators.primitives import ONE, unsigned_range
from dp_planners.operators.table import Table

SAMPLED_STATES = 2000


def sweep_order(table: Table, numbers: Ints) -> Ints:
    """Of a few orders, the one in which least probability leads to states that come later.

    One follows the likely moves, for which rare setbacks close no cycle. The others follow the
    `numbers` that the model gave the states, which often grow along a run.
    """
    edges, ascending = np.empty_like(table.columns), np.argsort(numbers)
    compiled(_list_likely_moves)(table, edges)
    likely = strong_components(table.starts.take(table.first_pair), edges).order

    def backflow(order: Ints) -> float:
        places = np.empty(len(order), np.uint32)
        places[order] = np.arange(len(order), dtype=np.uint32)
        return compiled(_backflow)(table, places, 1 + len(order) // SAMPLED_STATES)

    return min((likely, ascending, ascending[::-1]), key=backflow).astype(np.uint32)


def _list_likely_moves(table: Table, edges: Ints) -> None:
    """A move of less than half the weight of its pair's likeliest becomes a harmless loop."""
    for state in unsigned_range(0, len(table.first_pair) - 1):
        for pair in range(table.first_pair[state], table.first_pair[state + ONE]):
            heaviest = table.exits[pair]
            for entry in range(table.starts[pair], table.starts[pair + ONE]):
                heaviest = max(heaviest, table.weights[entry])
            for entry in range(table.starts[pair], table.starts[pair + ONE]):
                is_likely = 2 * table.weights[entry] >= heaviest
                edges[entry] = table.columns[entry] if is_likely else state


def _backflow(table: Table, places: Ints, stride: int) -> float:
    total = 0.0
    for state in range(0, len(places), stride):
        low, high = table.first_pair[state], table.first_pair[state + 1]
        for entry in range(table.starts[low], table.starts[high]):
            if places[table.columns[entry]] > places[state]:
                total += table.weights[entry] / (high - low)
    return total

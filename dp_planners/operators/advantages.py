"""Advantages, Q(s, a) - V(s), with far less rounding than Q and V have themselves."""

import numpy as np

from dp_envs.support.arrays import Floats, run_numbers, sums_by
from dp_planners.operators.bellman import Bellman, can_be_listed, entries_of, reward_sizes

_MOST_ENTRIES_TO_LIST_FOR_ACCURACY = 30_000_000


def advantages(bellman: Bellman, values: Floats) -> tuple[Floats, Floats]:
    """Each pair's advantage, and how far rounding can have moved it.

    A row and its chance of ending sum to 1, so Q(s, a) - V(s) is

        r + gamma * sum over s' of P(s' | s, a) (V(s') - V(s)) - (1 - gamma + gamma * exit) V(s).

    Summed in that form, its error follows the differences between values, and not their size.
    """
    gamma, own = bellman.gamma, bellman.pairs.spread(values)
    if can_be_listed(bellman, _MOST_ENTRIES_TO_LIST_FOR_ACCURACY):
        starts, columns, weights = entries_of(bellman)
        pairs = run_numbers(starts)
        terms = weights * (values[columns] - own[pairs])
        drift, size = sums_by(pairs, terms, len(own)), sums_by(pairs, np.abs(terms), len(own))
    else:
        lowest = values.min()
        going_on = 1.0 if bellman.exits is None else 1 - bellman.exits
        drift = bellman.storage.expect(values - lowest) - going_on * (own - lowest)
        size = np.full_like(own, 2 * (values.max() - lowest))
    lost = own * (1 - gamma if bellman.exits is None else gamma * bellman.exits + (1 - gamma))
    errors = bellman.facts.precision * (reward_sizes(bellman) + size + np.abs(lost))
    return bellman.rewards + gamma * drift - lost, errors

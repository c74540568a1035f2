"""Value iteration and policy iteration for the average reward."""

from collections.abc import Iterator

import numpy as np

from dp_envs.support.arrays import Floats, Ints
from dp_planners.bellman.graph import Graph
from dp_planners.bellman.long_run import bias_of, with_one_class
from dp_planners.bellman.operator import Bellman
from dp_planners.planners.base import Proposal

# A full step would make a periodic chain swing for ever.
_STEP = 0.75


def relative_value_iteration(bellman: Bellman, bias: Floats) -> Iterator[Proposal]:
    while True:
        backup = bellman.backup(bias)
        bias = (1 - _STEP) * bias + _STEP * backup.values
        bias -= bias[0]
        span = backup.highest_change - backup.lowest_change
        yield Proposal(bias, largest_change=span, method="relative value iteration")


def average_policy_iteration(bellman: Bellman, pairs: Ints) -> Iterator[Proposal]:
    graph, better, seen = Graph(bellman), None, set()
    while True:
        # A closed class with an improved state has a higher gain than the old one.
        pairs = with_one_class(graph, pairs, better)
        seen.add(hash(pairs.tobytes()))
        bias = bias_of(bellman.following(pairs))
        q = bellman.q_values(bias)
        better = bellman.best(q) - q[pairs] > 4 * bellman.noise(q[pairs])
        pairs = np.where(better, bellman.best_pairs(q), pairs).astype(pairs.dtype)
        stable = hash(pairs.tobytes()) in seen
        yield Proposal(bias, stable=stable, method="policy iteration")
        if stable:
            return

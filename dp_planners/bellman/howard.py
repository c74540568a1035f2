"""Howard's policy iteration with exact evaluation: slow to start, but sure to finish."""

from collections.abc import Iterator

import numpy as np

from dp_envs.support.arrays import Floats, Ints, largest_magnitude
from dp_planners.bellman.graph import Graph
from dp_planners.bellman.linear import ChainSolver
from dp_planners.bellman.operator import Bellman

_MOST_EXPECTED_STEPS = 1e12


class EndlessPolicyError(ArithmeticError):
    """At gamma 1, improving a policy that ends gave one that does not: its cycle loses nothing."""

    def __init__(self, pairs: Ints) -> None:
        self.pairs = pairs


def howard(
    bellman: Bellman, pairs: Ints, values: Floats, precision: float, solver: ChainSolver
) -> Iterator[Floats]:
    """The values of each policy from `pairs` on, until no state can gain over `precision`."""
    graph = Graph(bellman) if bellman.gamma == 1 else None
    if graph:
        pairs = ending_soon(graph, bellman.as_weights(pairs), solver).nonzero()[0]
    seen: set[int] = set()
    # Rounding can make tied policies seem better than each other in turn.
    while (key := hash(pairs.tobytes())) not in seen:
        seen.add(key)
        solved = solver.values(bellman.following(pairs), values, precision / 4)
        if solved is None or (len(seen) > 1 and has_fallen(values, solved)):
            return
        yield (values := solved)
        backup = bellman.backup(values)
        noise = max(bellman.noise(values), -2 * backup.lowest_change)
        better = backup.values - values > max(precision, noise)
        if not better.any():
            return
        pairs = np.where(better, backup.pairs, pairs)
        if graph and not graph.can_end(bellman.as_weights(pairs) > 0).all():
            raise EndlessPolicyError(pairs)


def ending_soon(graph: Graph, policy: Floats, solver: ChainSolver) -> Floats:
    """A policy to start from at gamma 1: this one, unless it takes all but for ever to end.

    The values of such a policy are lost in rounding.
    """
    bellman, policy = graph.bellman, graph.made_to_end(policy)
    ones = np.ones(bellman.n_states)
    steps = solver.values(bellman.following(policy).with_rewards(ones), ones, 0.1)
    if steps is not None and steps.min() > 0.5 and steps.max() < _MOST_EXPECTED_STEPS:
        return policy
    return bellman.as_weights(graph.towards())


def has_fallen(before: Floats, after: Floats) -> bool:
    """A better policy has no lower value, so this means that rounding has spoilt its evaluation."""
    return bool((before - after).max() > 1e-3 * largest_magnitude(before))

"""Howard's policy iteration with exact evaluation: slow to start, but sure to finish."""

from collections.abc import Iterator

import numpy as np

from dp_envs.arrays import Floats, Ints
from dp_planners.bellman.graph import Graph
from dp_planners.bellman.linear import ChainSolver
from dp_planners.bellman.operator import Bellman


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
        pairs = graph.made_to_end(bellman.as_weights(pairs)).nonzero()[0]
    seen = set()
    # Rounding can make tied policies seem better than each other in turn.
    while (key := hash(pairs.tobytes())) not in seen:
        seen.add(key)
        solved = solver.values(bellman.following(pairs), values, precision / 4)
        if solved is None:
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

"""Tries the cheapest method first, and moves on when its progress is too slow."""

from collections import deque
from collections.abc import Iterator
from contextlib import suppress

import numpy as np

from dp_envs.arrays import Floats, largest_magnitude
from dp_planners.bellman.howard import EndlessPolicyError, howard
from dp_planners.bellman.linear import ChainSolver
from dp_planners.bellman.listed import SparseBellman
from dp_planners.bellman.operator import Bellman
from dp_planners.bellman.ordering import flow_order
from dp_planners.planners.auto.ordered import ordered
from dp_planners.planners.auto.synchronous import synchronous
from dp_planners.planners.base import Proposal

_DIRECT = "policy iteration"
_MOST_STATES_TO_SOLVE_AT_ONCE = 128
_LEAST_ENTRIES_TO_REORDER = 15_000
_WIDEST_BAND = 8


def stages(bellman: Bellman, values: Floats, precision: float) -> Iterator[Proposal]:
    """Proposals until a backup changes no value by more than `precision` or rounding."""
    if bellman.noise(values) > precision and _is_worse_than_zero(bellman, values):
        values = np.zeros_like(values)
    solver = ChainSolver()
    if bellman.n_states <= _MOST_STATES_TO_SOLVE_AT_ONCE:
        precision = 0.0
    if bellman.n_states > _MOST_STATES_TO_SOLVE_AT_ONCE:
        sparse = (
            isinstance(bellman, SparseBellman) and bellman.n_entries > _LEAST_ENTRIES_TO_REORDER
        )
        yield (last := (yield from synchronous(bellman, values, precision, 16 if sparse else 100)))
        if sparse and not last.stable:
            assert isinstance(bellman, SparseBellman)
            ordering = flow_order(bellman, last.values)
            if ordering.bandwidth <= max(_WIDEST_BAND, 3 * bellman.n_entries / bellman.n_pairs):
                solver = ChainSolver(ordering)
            else:
                yield (last := (yield from ordered(bellman, last.values, precision, ordering)))
        if last.stable:
            return
        values = last.values
    yield from exactly(bellman, values, precision, solver)


def exactly(
    bellman: Bellman, values: Floats, precision: float, solver: ChainSolver | None = None
) -> Iterator[Proposal]:
    """Policy iteration by linear solves, from the policy that is greedy for `values`."""
    solver = solver or ChainSolver()
    with suppress(EndlessPolicyError):
        pairs = bellman.backup(values).pairs
        rounds = howard(bellman, pairs, values, precision, solver)
        for values in rounds:
            yield Proposal(values, stable=False, method=_DIRECT)
    yield Proposal(values, 0, stable=True, method=_DIRECT)


def settle(bellman: Bellman, values: Floats, precision: float) -> Floats:
    """The last of the `stages`."""
    return deque(stages(bellman, values, precision), maxlen=1)[0].values


def _is_worse_than_zero(bellman: Bellman, values: Floats) -> bool:
    from_zero = largest_magnitude(bellman.best(bellman.rewards))
    return not bellman.backup(values).largest_change + bellman.noise(values) <= from_zero

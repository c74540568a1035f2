"""Tries the cheapest method first, and moves on when its progress is too slow."""

import math
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from itertools import islice
from typing import TypeGuard

import numpy as np

from dp_envs.support.arrays import Floats, largest_magnitude
from dp_planners.bellman.howard import EndlessPolicyError, howard
from dp_planners.bellman.linear import ChainSolver
from dp_planners.bellman.listed import SparseBellman
from dp_planners.bellman.operator import Bellman
from dp_planners.bellman.ordering import flow_order, mixes_fast
from dp_planners.planners.auto.ordered import ordered
from dp_planners.planners.auto.synchronous import synchronous
from dp_planners.planners.base import Proposal

_MOST_STATES_TO_SOLVE_AT_ONCE = 128
_LEAST_ENTRIES_TO_REORDER = 15_000
_BAND_SOLVE_IN_BACKUPS = 30
_BAND_ROUNDS = 20


def stages(bellman: Bellman, values: Floats, precision: float) -> Iterator[Proposal]:
    """Proposals until a backup changes no value by more than `precision` or rounding."""
    if bellman.noise(values) > precision and _is_worse_than_zero(bellman, values):
        values = np.zeros_like(values)
    if bellman.n_states <= _MOST_STATES_TO_SOLVE_AT_ONCE:
        # A few backups cost less than the linear solves that they save.
        sweeps = 0 if bellman.is_chain else math.isqrt(2 * bellman.n_states)
        for _ in range(sweeps):
            values = bellman.best(bellman.q_values(values))
        rounds = exactly(bellman, values, 0.0)
        first = next(rounds)
        yield first._replace(sweeps=first.sweeps + sweeps)
        yield from rounds
        return

    last = yield from synchronous(bellman, values, precision, _impatience(bellman))
    yield last
    if last.stable:
        return
    solver = ChainSolver()
    if _is_worth_ordering(bellman):
        ordering = flow_order(bellman, last.values)
        if bellman.n_states * ordering.bandwidth**2 <= _BAND_SOLVE_IN_BACKUPS * bellman.n_entries:
            solver = ChainSolver(ordering)
            rounds = exactly(bellman, last.values, precision, solver)
            for last in islice(rounds, _BAND_ROUNDS):
                yield last
        if not last.stable:
            last = yield from ordered(bellman, last.values, precision, ordering)
            yield last
    if not last.stable:
        yield from exactly(bellman, last.values, precision, solver)


def only_synchronous(bellman: Bellman, values: Floats, precision: float) -> Iterator[Proposal]:
    """The first stage alone, for a device that has no other, and finer each time it is resumed."""
    while True:
        last = yield from synchronous(bellman, values, precision, lambda *_: False)
        yield last
        if not precision > bellman.noise(last.values):
            return
        values, precision = last.values, precision / 100


def exactly(
    bellman: Bellman, values: Floats, precision: float, solver: ChainSolver | None = None
) -> Iterator[Proposal]:
    """Policy iteration by linear solves, from the policy that is greedy for `values`."""
    method = "a linear solve" if bellman.is_chain else "policy iteration"
    pairs = bellman.backup(values).pairs
    with suppress(EndlessPolicyError):
        rounds = howard(bellman, pairs, values, precision, solver or ChainSolver())
        for values in rounds:
            yield Proposal(values, stable=False, method=method)
    yield Proposal(values, 0, stable=True, method=method)


def settle(bellman: Bellman, values: Floats, precision: float) -> Floats:
    """The last of the `stages`."""
    return deque(stages(bellman, values, precision), maxlen=1)[0].values


def _impatience(bellman: Bellman) -> Callable[[int, float], bool]:
    """When to give up on synchronous sweeps: early only if ordered ones are likely to help."""

    # Ordering reads every action, and a policy's sweep only one: with many, wait for longer.
    weight = min(1, 4 * bellman.n_states / bellman.n_pairs) if _is_worth_ordering(bellman) else 1

    @cache
    def order_helps() -> bool:
        return _is_worth_ordering(bellman) and not mixes_fast(bellman)

    def too_slow(sweeps: int, share_left: float) -> bool:
        def behind(grace: int, rate: float) -> bool:
            return sweeps * weight >= grace and not share_left <= rate ** (sweeps * weight - grace)

        return behind(100, 0.98) or (behind(16, 0.9) and order_helps())

    return too_slow


def _is_worth_ordering(bellman: Bellman) -> TypeGuard[SparseBellman]:
    return isinstance(bellman, SparseBellman) and bellman.n_entries > _LEAST_ENTRIES_TO_REORDER


def _is_worse_than_zero(bellman: Bellman, values: Floats) -> bool:
    from_zero = largest_magnitude(bellman.best(bellman.rewards))
    return not bellman.backup(values).largest_change + bellman.noise(values) <= from_zero

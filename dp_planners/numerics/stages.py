"""Tries the cheapest method first, and moves on when its progress is too slow."""

import math
from collections import deque
from collections.abc import Iterator
from functools import cache, singledispatch
from itertools import islice

import numpy as np

from dp_envs.support.arrays import Floats
from dp_planners.analysis.ordering import flow_order, mixes_fast
from dp_planners.numerics import tuning
from dp_planners.numerics.extrapolation import Extrapolator
from dp_planners.numerics.howard import PolicySearch
from dp_planners.numerics.linear import ChainSolver
from dp_planners.numerics.ordered import ordered
from dp_planners.numerics.proposal import Proposal
from dp_planners.numerics.synchronous import Impatience, synchronous
from dp_planners.operators.advantages import advantages
from dp_planners.operators.bellman import Bellman, is_sparse
from dp_planners.operators.operator import Operator, noise
from dp_planners.operators.vectors import largest_magnitude


@singledispatch
def ever_finer(operator: Operator, values: Floats, precision: float) -> Iterator[Proposal]:
    """Values within `precision`, and then better ones for as long as the caller asks.

    Of the stages, an operator that offers nothing but backups can run only the first.
    """
    while precision:
        last = yield from synchronous(operator, values, precision, lambda *_: False)
        yield last
        values, precision = last.values, (precision > noise(operator, values)) * precision / 100


@ever_finer.register
def _by_every_stage(bellman: Bellman, values: Floats, precision: float) -> Iterator[Proposal]:
    for last in stages(bellman, values, precision):
        yield last
    yield from refinements(bellman, last.values, precision)


def stages(bellman: Bellman, values: Floats, precision: float) -> Iterator[Proposal]:
    """Proposals until a backup changes no value by more than `precision` or rounding."""
    if noise(bellman, values) > precision and _is_worse_than_zero(bellman, values):
        values = np.zeros_like(values)
    if bellman.n_states <= tuning.MOST_STATES_TO_SOLVE_AT_ONCE:
        # A few backups cost less than the linear solves that they save.
        sweeps = 0 if bellman.pairs.is_chain else math.isqrt(2 * bellman.n_states)
        for _ in range(sweeps):
            values = bellman.pairs.best(bellman.q_values(values))
        rounds = exactly(bellman, values, 0.0)
        first = next(rounds)
        yield first._replace(sweeps=first.sweeps + sweeps)
        yield from rounds
        return

    impatience, extrapolator = _impatience(bellman), Extrapolator.of_sweeps(bellman)
    last = yield from synchronous(bellman, values, precision, impatience, extrapolator)
    yield last
    solver = ChainSolver()
    if not last.stable and _is_worth_ordering(bellman):
        ordering = flow_order(bellman, last.values)
        affordable = tuning.BAND_SOLVE_IN_BACKUPS * bellman.facts.n_entries
        if bellman.n_states * ordering.bandwidth**2 <= affordable:
            solver = ChainSolver(ordering)
            rounds = exactly(bellman, last.values, precision, solver)
            for last in islice(rounds, tuning.BAND_ROUNDS):
                yield last
        if not last.stable:
            last = yield from ordered(bellman, last.values, precision, ordering)
            yield last
    if not last.stable:
        yield from exactly(bellman, last.values, precision, solver)


def settle(bellman: Bellman, values: Floats, precision: float) -> Floats:
    """The last of the `stages`."""
    return deque(stages(bellman, values, precision), maxlen=1)[0].values


def exactly(
    bellman: Bellman, values: Floats, precision: float, solver: ChainSolver | None = None
) -> Iterator[Proposal]:
    """Policy iteration by linear solves, from the policy that is greedy for `values`."""
    method = "a linear solve" if bellman.pairs.is_chain else "policy iteration"
    search = PolicySearch(bellman, bellman.backup(values).pairs, solver)
    for values in search.by_linear_solves(values, precision):  # noqa: B020
        yield Proposal(values, stable=False, method=method)
    yield Proposal(values, 0, stable=True, method=method)


def refinements(bellman: Bellman, values: Floats, precision: float) -> Iterator[Proposal]:
    """Iterative refinement: solve for the remaining error, which rounding disturbs far less.

    The error of V is the optimal value of the model whose rewards are the advantages at V.
    """
    for _ in range(tuning.ATTEMPTS):
        rewards, _ = advantages(bellman, values)
        if bellman.gamma == 1:
            # A loop that all but never ends can hold values too high, unless its steps cost.
            rewards -= 4 * precision
        else:
            precision = min(precision, largest_magnitude(bellman.best(rewards)) / 1000)
        errors = settle(bellman.with_rewards(rewards), np.zeros_like(values), precision)
        values, precision = values + errors, precision * tuning.SHRINKAGE
        yield Proposal(values, stable=True, method="iterative refinement")


def _impatience(bellman: Bellman) -> Impatience:
    """When to give up on synchronous sweeps: early only if ordered ones are likely to help."""

    # Ordering reads every action, and a policy's sweep only one: with many, wait for longer.
    weight = min(1, 4 * bellman.n_states / bellman.n_pairs) if _is_worth_ordering(bellman) else 1
    order_helps = cache(lambda: _is_worth_ordering(bellman) and not mixes_fast(bellman))

    def too_slow(sweeps: int, share_left: float) -> bool:
        def behind(grace: int, rate: float) -> bool:
            return sweeps * weight >= grace and not share_left <= rate ** (sweeps * weight - grace)

        return behind(*tuning.PATIENCE) or (
            behind(*tuning.PATIENCE_IF_ORDER_HELPS) and order_helps()
        )

    return too_slow


def _is_worth_ordering(bellman: Bellman) -> bool:
    return bellman.facts.n_entries > tuning.LEAST_ENTRIES_TO_REORDER and is_sparse(bellman)


def _is_worse_than_zero(bellman: Bellman, values: Floats) -> bool:
    from_zero = largest_magnitude(bellman.best(bellman.rewards))
    return not bellman.backup(values).largest_change + noise(bellman, values) <= from_zero

"""Lower and upper values, between which the true ones are proven to lie.

A backup is monotone, and repeating it leads from any values to the true ones. So if a backup
lowers no entry of L, then L is below the true values, and if it raises no entry of U, then U is
above them. Any policy whose own backup lowers no entry of L earns at least L.

Here such values are made from a guess, by moving the entries that break the rule until none does.
"""

from typing import NamedTuple

import numpy as np

from dp_envs.support.arrays import ROUNDOFF, Flags, Floats
from dp_planners.analysis.components import Components, known_components, list_predecessors
from dp_planners.numerics import tuning
from dp_planners.operators.advantages import (
    MOST_ENTRIES_TO_LIST_FOR_ACCURACY,
    advantage,
    advantages,
    leak,
)
from dp_planners.operators.bellman import Bellman, can_be_listed, is_sparse
from dp_planners.operators.jit import compiled, kernel_for
from dp_planners.operators.primitives import ONE, as_written, helper, unsigned_range
from dp_planners.operators.sweeper import beats_numpy
from dp_planners.operators.table import Table, table_of

BELOW, ABOVE = -1.0, 1.0


class Enclosure(NamedTuple):
    lower: Floats
    centre: Floats
    """The values around which it was found."""
    upper: Floats
    good: Flags | None = None
    """Pairs of which any policy earns `lower`, if a backup of those floats would not show it."""

    def bounds(self, values: Floats) -> Floats:
        bounds = np.maximum(self.upper - values, values - self.lower)
        bounds *= 1 + 4 * ROUNDOFF
        return bounds


def sustaining(bellman: Bellman, lower: Floats) -> Flags:
    """The pairs whose backup is proven not to lower these values."""
    gains, errors = advantages(bellman, lower)
    return gains >= errors


def mended(bellman: Bellman, guess: Floats, side: float, nudges: Floats) -> Floats | None:
    """Values proven to be on that `side` of the true ones, if a few moves of `guess` give any.

    An entry that must move goes further by its nudge, so that it need not move again at once.
    The moves are made in place.
    """
    listed, n_states = can_be_listed(bellman, MOST_ENTRIES_TO_LIST_FOR_ACCURACY), len(guess)
    if not (compiles := listed and beats_numpy(bellman.storage)):
        gains, errors = advantages(bellman, guess)
        if (holds := (side * bellman.best(gains + side * errors) <= 0).all()) or not listed:
            return guess if holds else None
    # In a dense model each move calls for a look at every state.
    cheap = is_sparse(bellman) or n_states <= tuning.MOST_STATES_TO_SOLVE_AT_ONCE
    budget = n_states * (tuning.MENDING_SWEEPS if cheap else 1)
    row, passes = 1 + len(table_of(bellman).columns) / n_states, tuning.MENDING_PASSES
    problem = table_of(bellman), known_components(bellman), guess, side, nudges
    if compiles:
        return guess if compiled(_mend)(*problem, passes, budget) else None
    for visits in min(int(2000 / row), budget), budget:
        if kernel_for(_mend, 2 * row * (visits + passes * n_states))(*problem, passes, visits):
            return guess
    return None


@helper
@as_written
def _is_wrong(table: Table, values: Floats, side: float, state: int) -> bool:
    best = -np.inf
    for pair in range(table.first_pair[state], table.first_pair[state + ONE]):
        gain, error = advantage(table, values, state, pair)
        best = max(best, gain + side * error)
    return not (side * best <= 0 and np.isfinite(best))


@helper
@as_written
def _moved(table: Table, values: Floats, side: float, nudge: float, state: int) -> float:
    """A value for the state that keeps to the rule, while the others stay as they are."""
    own, best = values[state], -np.inf
    for pair in range(table.first_pair[state], table.first_pair[state + ONE]):
        gain, error = advantage(table, values, state, pair)
        leaving, furthest = leak(table, pair), side * own
        for entry in range(table.starts[pair], table.starts[pair + ONE]):
            if table.columns[entry] != state and table.weights[entry] != 0:
                leaving += table.gamma * table.weights[entry]
                furthest = max(furthest, side * values[table.columns[entry]])
        if leaving == 0:
            continue
        needed = own + (gain + side * error) / leaving
        moved = needed + side * (nudge + 4 * ROUNDOFF * abs(needed))
        # A mean is never beyond its furthest term. Stopping there levels a plateau, on which
        # nudges would else add up for as long as a policy can wander.
        pushed = side * (table.rewards[pair] - leak(table, pair) * side * furthest) > 0
        if furthest > side * own and not pushed:
            moved = side * min(side * moved, furthest)
        best = max(best, moved if side * (gain + side * error) > 0 else own)
    return best


@as_written
def _mend(
    table: Table,
    components: Components,
    values: Floats,
    side: float,
    nudges: Floats,
    passes: int,
    budget: int,
) -> bool:
    """No move disturbs an earlier component, so each is done once a pass over it makes none.

    Where a few passes do not suffice, a queue holds the states that a move may have put wrong.
    """
    order, bounds, labels = components
    places, predecessors = np.empty(len(values), np.uint32), np.empty(len(table.columns), np.uint32)
    for component in unsigned_range(0, len(bounds) - 1):
        low, high = bounds[component], bounds[component + ONE]
        for _ in range(passes):
            moved = False
            for place in range(low, high):
                state = order[place]
                if _is_wrong(table, values, side, state):
                    values[state], moved = _moved(table, values, side, nudges[state], state), True
            if not moved:
                break
        if not moved:
            continue
        first, count = 0, np.int64(high - low)
        starts = np.zeros(count + 2, np.int64)
        list_predecessors(table, order[low:high], labels, places, starts, predecessors)
        queue, waiting = np.arange(count), np.ones(count, np.bool_)
        while count:
            if budget == 0:
                return False
            place, first, count = queue[first], (first + 1) % len(queue), count - 1
            state, waiting[place], budget = order[low + place], False, budget - 1
            if _is_wrong(table, values, side, state):
                values[state] = _moved(table, values, side, nudges[state], state)
                for edge in range(starts[place], starts[place + 1] + 1):
                    affected = predecessors[edge] if edge < starts[place + 1] else place
                    if not waiting[affected]:
                        waiting[affected] = True
                        queue[(first + count) % len(queue)], count = affected, count + 1
    return True

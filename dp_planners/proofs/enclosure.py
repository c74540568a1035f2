"""Lower and upper values, between which the true ones are proven to lie.

A backup is monotone, and repeating it leads from any values to the true ones. So if a backup
lowers no entry of L, then L is below the true values, and if it raises no entry of U, then U is
above them. Any policy whose own backup lowers no entry of L earns at least L.

Here such values are made from a guess, by moving the entries that break the rule until none does.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from dp_envs.support.arrays import ROUNDOFF, Flags, Floats, Ints
from dp_envs.support.threads import in_parallel
from dp_planners.analysis.ordering import predecessors_of
from dp_planners.numerics import tuning
from dp_planners.operators.advantages import (
    MOST_ENTRIES_TO_LIST_FOR_ACCURACY,
    Table,
    advantage,
    advantages,
    leak,
    table_of,
)
from dp_planners.operators.bellman import Bellman, can_be_listed, is_sparse
from dp_planners.operators.jit import compiled, kernel_for
from dp_planners.operators.primitives import ONE, as_written, helper, unsigned_range
from dp_planners.operators.sweeper import beats_numpy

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
    """
    listed = can_be_listed(bellman, MOST_ENTRIES_TO_LIST_FOR_ACCURACY)
    if listed and beats_numpy(bellman.storage):
        wrong = np.empty(len(guess), bool)
        task = partial(compiled(_survey), table_of(bellman), guess, side, wrong)
        in_parallel(task, len(guess), bellman.facts.n_entries)
    else:
        gains, errors = advantages(bellman, guess)
        wrong = ~(side * bellman.best(gains + side * errors) <= 0)
    if not wrong.any():
        return guess
    if not listed:
        return None
    values, model = guess.copy(), (table_of(bellman), *predecessors_of(bellman))
    row = 1 + bellman.facts.n_entries / len(guess)
    # In a dense model each move calls for a look at every state.
    sweeps = (
        tuning.MENDING_SWEEPS
        if is_sparse(bellman) or len(guess) <= tuning.MOST_STATES_TO_SOLVE_AT_ONCE
        else 1
    )
    for visits in min(2000 / row, sweeps * len(guess)), sweeps * len(guess):
        if kernel_for(_mend, 2 * row * visits)(*model, values, side, nudges, wrong, int(visits)):
            return values
    return None


@helper
@as_written
def _is_wrong(table: Table, values: Floats, side: float, state: int) -> bool:
    best = -np.inf
    for pair in range(table.first_pair[state], table.first_pair[state + ONE]):
        gain, error = advantage(table, values, state, pair)
        best = max(best, gain + side * error)
    return not (side * best <= 0 and np.isfinite(best))


@as_written
def _survey(table: Table, values: Floats, side: float, wrong: Flags, first: int, last: int) -> None:
    for state in unsigned_range(first, last):
        wrong[state] = _is_wrong(table, values, side, state)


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
    starts: Ints,
    predecessors: Ints,
    values: Floats,
    side: float,
    nudges: Floats,
    waiting: Flags,
    budget: int,
) -> bool:
    queue, first, count = np.empty(len(values), np.uint32), 0, 0
    for state in np.nonzero(waiting)[0]:
        queue[count], count = state, count + 1
    for _ in range(budget):
        if not count:
            break
        state, first, count = queue[first], (first + 1) % len(queue), count - 1
        waiting[state] = False
        if _is_wrong(table, values, side, state):
            values[state] = _moved(table, values, side, nudges[state], state)
            for edge in range(int(starts[state]), int(starts[state + ONE]) + 1):
                affected = predecessors[edge] if edge < starts[state + ONE] else state
                if not waiting[affected]:
                    waiting[affected] = True
                    queue[(first + count) % len(queue)], count = affected, count + 1
    return count == 0

"""One stage of backward induction over listed rows. `stage.py` states what it computes."""

import numpy as np

from dp_envs.support.arrays import Floats, Ints
from dp_planners.operators.primitives import ONE, Index, helper, unsigned_range

TINY = 1e-305
"""Covers all that underflow can lose in a backup."""


@helper
def decide(
    first_pair: Ints,
    starts: Ints,
    columns: Ints,
    weights: Floats,
    rewards: Floats,
    cancelled: Floats,
    gamma: float,
    precision: float,
    margin: float,
    share: float,
    values: Floats,
    errors: Floats,
    kept: Index,
    state: Index,
) -> tuple[float, float, Index]:
    """A state's value, error and pair. It calls nothing, so that a GPU can run it too.

    Dense rows pass no `columns`, and a model in which no rewards cancel passes no `cancelled`.
    """
    first, chosen = first_pair[state], kept
    value, error, to_beat, ceiling = -np.inf, 0.0, -np.inf, -np.inf
    for turn in range(first, first_pair[state + ONE]):
        # The pair of the step after goes first, so that the others must beat it.
        pair = np.uint32(kept if turn == first else turn - ONE if turn <= kept else turn)
        mean = doubt = 0.0
        start = starts[pair]
        for entry in range(start, starts[pair + ONE]):
            there = columns[entry] if len(columns) else np.uint32(entry - start)
            mean += weights[entry] * values[there]
            doubt += weights[entry] * (errors[there] + precision * abs(values[there]))
        q = rewards[pair] + gamma * mean
        size = abs(rewards[pair]) + (cancelled[pair] if len(cancelled) else 0.0)
        doubt = precision * size + gamma * doubt + (TINY if size + doubt > 0 else 0.0)
        width = margin * (size + abs(q)) + share * doubt
        ceiling = max(ceiling, q + doubt)
        if q - width > to_beat or turn == first:
            value, error, to_beat, chosen = q, doubt, q + width, pair
    return value, max(error, ceiling - value) * (1 + 2 * precision), chosen


def decide_all(
    first_pair: Ints,
    starts: Ints,
    columns: Ints,
    weights: Floats,
    rewards: Floats,
    cancelled: Floats,
    gamma: float,
    precision: float,
    margin: float,
    share: float,
    values: Floats,
    errors: Floats,
    pairs: Ints,
    new_values: Floats,
    new_errors: Floats,
    new_pairs: Ints,
    first_state: int,
    last_state: int,
) -> None:
    for state in unsigned_range(first_state, last_state):
        new_values[state], new_errors[state], new_pairs[state] = decide(
            first_pair,
            starts,
            columns,
            weights,
            rewards,
            cancelled,
            gamma,
            precision,
            margin,
            share,
            values,
            errors,
            pairs[state],
            state,
        )

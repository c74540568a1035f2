"""Quotients: operators in which some states are merged or ended, while all keep their numbers."""

from typing import NamedTuple

import numpy as np

from dp_envs.support.arrays import Flags, Ints
from dp_planners.operators.bellman import Bellman
from dp_planners.operators.jit import kernel_for
from dp_planners.operators.listed import Sparse
from dp_planners.operators.pairs import Pairs
from dp_planners.operators.primitives import ONE, unsigned_range
from dp_planners.operators.table import Table, steps_over, table_of

ENDED = -1
"""The head of a state in which the episode is over, and the origin of a pair that was added."""


class Quotient(NamedTuple):
    bellman: Bellman
    origin: Ints
    """For each pair, the pair that it was."""


def quotient(bellman: Bellman, heads: Ints, kept: Flags, may_stop: Flags | None = None) -> Quotient:
    """Merge each state into its head, which takes over its `kept` pairs and its arrivals.

    A merged state is left with one free move to its head. Each state in `may_stop` gains a free
    pair that ends the episode.
    """
    old, n_states = table_of(bellman), bellman.n_states
    most_pairs, most_entries = bellman.n_pairs + n_states, len(old.columns) + n_states
    new = old._replace(
        first_pair=np.empty(n_states + 1, np.uint32),
        starts=np.empty(most_pairs + 1, np.uint32),
        columns=np.empty(most_entries, np.uint32),
        weights=np.empty(most_entries),
        rewards=np.empty(most_pairs),
        exits=np.empty(most_pairs),
        cancelled=np.empty(most_pairs if len(old.cancelled) else 0),
    )
    origin = np.empty(most_pairs, np.int32)
    stops = np.zeros(n_states, bool) if may_stop is None else may_stop
    kernel = kernel_for(_merge, 2 * steps_over(old))
    pairs, entries, can_end = kernel(
        old, heads.astype(np.int32, copy=False), kept, stops, new, origin
    )
    rows = new.starts[: pairs + 1], new.columns[:entries], new.weights[:entries]
    result = Bellman(
        Pairs(new.first_pair.view(np.int32)),
        Sparse(*rows, n_states, bellman.facts.precision),
        new.rewards[:pairs],
        bellman.gamma,
        new.exits[:pairs] if can_end else None,
        new.cancelled[:pairs] if len(old.cancelled) else None,
    )
    return Quotient(result, origin[:pairs])


def ended_in(bellman: Bellman, states: Flags, kept: Flags | None = None) -> Quotient:
    """The operator in which these states are worth 0, and entering one ends the episode."""
    heads = np.where(states, ENDED, np.arange(bellman.n_states, dtype=np.int32))
    return quotient(bellman, heads, np.ones(bellman.n_pairs, bool) if kept is None else kept)


def _merge(
    old: Table, heads: Ints, kept: Flags, may_stop: Flags, new: Table, origin: Ints
) -> tuple[int, int, bool]:
    n_states = len(heads)
    # Each head starts a linked list of the states that are merged into it.
    following = np.full(n_states, -1, np.int32)
    for state in range(n_states - 1, -1, -1):
        if heads[state] != state and heads[state] != ENDED:
            following[state], following[heads[state]] = following[heads[state]], state
    pairs = entries = new.starts[0] = 0
    can_end = False
    for state in unsigned_range(0, n_states):
        new.first_pair[state], head = pairs, heads[state]
        member = head if head == state else -1
        while member >= 0:
            for pair in range(
                old.first_pair[np.uint32(member)], old.first_pair[np.uint32(member + 1)]
            ):
                if not kept[pair]:
                    continue
                ending, row = old.exits[pair] if len(old.exits) else 0.0, np.uint32(pairs)
                for entry in range(old.starts[pair], old.starts[pair + ONE]):
                    target, weight = heads[old.columns[entry]], old.weights[entry]
                    if target == ENDED:
                        ending += weight
                    elif weight != 0:
                        new.columns[np.uint32(entries)], new.weights[np.uint32(entries)] = (
                            target,
                            weight,
                        )
                        entries += 1
                new.rewards[row], new.exits[row], origin[row] = old.rewards[pair], ending, pair
                if len(old.cancelled):
                    new.cancelled[row] = old.cancelled[pair]
                new.starts[row + ONE], pairs, can_end = entries, pairs + 1, can_end or ending > 0
            member = following[np.uint32(member)]
        if head != state or may_stop[state]:
            links = head != state and head != ENDED
            if links:
                new.columns[entries], new.weights[entries], entries = head, 1.0, entries + 1
            new.rewards[pairs], new.exits[pairs], origin[pairs] = 0.0, 0.0 if links else 1.0, ENDED
            if len(old.cancelled):
                new.cancelled[pairs] = 0.0
            new.starts[pairs + 1], pairs, can_end = entries, pairs + 1, can_end or not links
    new.first_pair[n_states] = pairs
    return pairs, entries, can_end

"""Maximal end components: the sets of states and pairs that a policy can stay in for ever.

Drop every pair that may leave its strong component, find the components anew, and repeat. On a
ladder each round would split off one rung. So later rounds also search outwards from the states
that have just lost a pair, since any new bottom component holds one of them (Chatterjee and
Henzinger, 2011).
"""

import math
from itertools import count

import numpy as np

from dp_envs.support.arrays import Flags, Ints
from dp_planners.analysis.components import (
    DONE,
    Search,
    components_of,
    list_edges,
    new_search,
    search_from,
)
from dp_planners.operators.bellman import Bellman
from dp_planners.operators.jit import kernel_for, unsigned
from dp_planners.operators.primitives import ONE
from dp_planners.operators.table import Table, steps_over, table_of

_PLAIN_ROUNDS = 4
_SHORT_SEARCH = 32
_PEELED = np.uint32(2**32 - 1)


def end_components(bellman: Bellman, allowed: Flags) -> tuple[Flags, Ints]:
    """Those of the `allowed` pairs that a policy can repeat for ever, and each state's head.

    States with such a pair and the same head, which is one of them, can all reach each other by
    such pairs. Any other state is its own head.
    """
    table, n_states, whole = table_of(bellman), bellman.n_states, components_of(bellman)
    inside = allowed.copy() if bellman.exits is None else allowed & (bellman.exits == 0)
    heads, (live, losers, order) = (
        np.arange(n_states, dtype=np.int32),
        np.empty((3, n_states), np.uint32),
    )
    prune, outputs = kernel_for(_prune, steps_over(table)), (inside, heads, live, losers)
    n_live, n_losers = prune(table, whole.order, whole.starts, whole.labels, True, *outputs)
    if not n_live:
        return inside, heads
    search, bounds = new_search(n_states), np.empty(n_states + 1, np.uint32)
    graph, incoming = (table.starts.take(bellman.first_pair), np.empty_like(table.columns)), None
    for attempt in count():
        states, steps = live[:n_live], steps_over(table) * n_live // n_states
        kernel_for(_prepare, steps)(table, inside, graph[1], search.marks, states)
        if attempt >= _PLAIN_ROUNDS:
            incoming = incoming or _incoming_pairs(bellman)
            kernel_for(_peel, 2 * steps)(
                table,
                *incoming,
                *graph,
                search,
                inside,
                heads,
                losers[:n_losers],
                order,
                bounds,
                steps,
            )
        found = kernel_for(_search_each, 2 * steps)(*graph, search, states, order, bounds)
        n_live, n_losers = prune(table, order, bounds[: found + 1], search.marks, False, *outputs)
        if not n_live:
            break
    return inside, heads


def _incoming_pairs(bellman: Bellman) -> tuple[Ints, Ints, Ints]:
    incoming = bellman.predecessors()
    return unsigned(incoming.indptr), unsigned(incoming.indices), unsigned(bellman.states)


def _prune(
    table: Table,
    order: Ints,
    bounds: Ints,
    labels: Ints,
    all_changed: bool,
    inside: Flags,
    heads: Ints,
    live: Ints,
    losers: Ints,
) -> tuple[int, int]:
    """Drop the pairs that leave, and list the states of the components that may now fall apart."""
    n_live = n_losers = 0
    for component in range(len(bounds) - 1):
        first, last = bounds[component], bounds[component + 1]
        changed, any_left = all_changed, False
        for place in range(first, last):
            state, lost = order[place], False
            for pair in range(table.first_pair[state], table.first_pair[state + ONE]):
                if inside[pair]:
                    for entry in range(table.starts[pair], table.starts[pair + ONE]):
                        if labels[table.columns[entry]] != labels[state] and table.weights[entry]:
                            inside[pair], lost = False, True
                            break
                    any_left |= inside[pair]
            if lost and last > first + 1:
                losers[n_losers], n_losers, changed = state, n_losers + 1, True
        if any_left and last > first + 1:
            for place in range(first, last):
                if changed:
                    live[n_live], n_live = order[place], n_live + 1
                else:
                    heads[order[place]] = order[first]
    return n_live, n_losers


def _prepare(table: Table, inside: Flags, edges: Ints, marks: Ints, states: Ints) -> None:
    marks[:] = DONE
    for state in states:
        marks[state] = 0
        for pair in range(table.first_pair[state], table.first_pair[state + ONE]):
            list_edges(table, state, pair, inside[pair], edges)


def _search_each(
    starts: Ints, edges: Ints, search: Search, states: Ints, order: Ints, bounds: Ints
) -> int:
    found = bounds[0] = 0
    for state in states:
        if search.marks[state] == 0:
            found = search_from(starts, edges, search, state, order, bounds, found, -1)
    return found


def _peel(
    table: Table,
    incoming_starts: Ints,
    incoming: Ints,
    owners: Ints,
    starts: Ints,
    edges: Ints,
    search: Search,
    inside: Flags,
    heads: Ints,
    losers: Ints,
    order: Ints,
    bounds: Ints,
    patience: int,
) -> None:
    """Split off small bottom components, until failed searches have cost as much as a round."""
    untried, failed_once = list(losers), list(losers[:0])
    long_search = _SHORT_SEARCH + int(math.sqrt(patience))
    while untried or (failed_once and patience > 0):
        budget = _SHORT_SEARCH if untried else long_search
        root = untried.pop() if untried else failed_once.pop()
        bounds[0] = 0
        if search.marks[root] != 0:
            continue
        if not search_from(starts, edges, search, root, order, bounds, 0, budget):
            if budget == _SHORT_SEARCH:
                failed_once.append(root)
            else:
                patience -= budget
            continue
        for state in order[: bounds[1]]:
            # No later component may be taken for this one.
            heads[state], search.marks[state] = order[0], _PEELED
        for state in order[: bounds[1]]:
            for pair in incoming[incoming_starts[state] : incoming_starts[state + ONE]]:
                if inside[pair] and search.marks[owners[pair]] == 0:
                    inside[pair] = False
                    list_edges(table, owners[pair], pair, False, edges)
                    untried.append(owners[pair])

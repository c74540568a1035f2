"""What lies ahead of each state: the way to the end, and the most that can be met."""

import numpy as np

from dp_envs.support.arrays import Flags, Floats, Ints
from dp_planners.operators.bellman import Bellman, can_be_listed, is_sparse
from dp_planners.operators.jit import kernel_for

_MOST_DENSE_CELLS = 1_000_000
_SAME_REWARD = 1e-12


def heading(bellman: Bellman) -> Ints:
    """A policy that makes progress where values cannot tell the pairs apart.

    It keeps to pairs that pay a state's most. By those it heads for the nearest gain, or failing
    that for the end of the episode. Failing both, it heads for the end by any pairs.
    """
    pairs, rewards = bellman.pairs, bellman.rewards
    if pairs.is_chain or not _has_a_graph(bellman):
        return pairs.first[:-1]
    best = pairs.spread(pairs.best(rewards))
    paying = rewards >= best - _SAME_REWARD * np.abs(best)
    ends = np.zeros_like(paying) if bellman.exits is None else bellman.exits > 0
    incoming, policy = bellman.predecessors(), np.full(bellman.n_states, -1, np.int32)
    for goals, allowed in (rewards > 0, paying), (ends, paying), (ends, np.ones_like(paying)):
        closer = goals & allowed
        open_to = pairs.spread(policy < 0) & allowed
        hopeful = closer | (bellman.storage.expect((policy >= 0).astype(float)) > 0)
        if closer.any() and (open_to & hopeful).any():
            distances = np.full(bellman.n_states, bellman.n_states + 1.0)
            kernel_for(_search_backwards, incoming.nnz)(
                incoming.indptr, incoming.indices, pairs.states, allowed, closer, distances
            )
            # Of the pairs that may get closer, which makes arrival certain, the closest on average.
            nearest = pairs.argmax(np.where(closer, -bellman.storage.expect(distances), -np.inf))
            policy = np.where((policy < 0) & closer[nearest], nearest, policy)
    return np.where(policy < 0, pairs.first[:-1], policy)


def highest_ahead(bellman: Bellman, heights: Floats, allowed: Flags) -> Floats:
    """At least the highest of the states that each can reach by allowed pairs, itself included."""
    if not _has_a_graph(bellman):
        return np.full_like(heights, heights.max())
    incoming, highest = bellman.predecessors(), np.full_like(heights, -np.inf)
    kernel_for(_flood_backwards, incoming.nnz)(
        incoming.indptr, incoming.indices, bellman.states, allowed, heights, highest
    )
    return highest


def _has_a_graph(bellman: Bellman) -> bool:
    return is_sparse(bellman) or (
        can_be_listed(bellman, 0) and bellman.n_pairs * bellman.n_states <= _MOST_DENSE_CELLS
    )


def _search_backwards(
    starts: Ints, pairs: Ints, owners: Ints, allowed: Flags, closer: Flags, distances: Floats
) -> None:
    """Breadth first from the pairs flagged in `closer`, flagging those that may get nearer."""
    queue, count = np.empty(len(distances), np.int32), 0
    for pair in np.nonzero(closer)[0]:
        if distances[owners[pair]] > 1:
            distances[owners[pair]], queue[count] = 1, owners[pair]
            count += 1
    place = 0
    while place < count:
        state = queue[place]
        place += 1
        for entry in range(starts[state], starts[state + 1]):
            pair = pairs[entry]
            owner = owners[pair]
            if allowed[pair] and distances[owner] > distances[state]:
                closer[pair] = True
                if distances[owner] > distances[state] + 1:
                    distances[owner], queue[count] = distances[state] + 1, owner
                    count += 1


def _flood_backwards(
    starts: Ints, pairs: Ints, owners: Ints, allowed: Flags, heights: Floats, highest: Floats
) -> None:
    stack = np.empty(len(heights), np.int32)
    for source in np.argsort(-heights):
        if highest[source] >= heights[source]:
            continue
        highest[source], stack[0], count = heights[source], source, 1
        while count:
            count -= 1
            state = stack[count]
            for entry in range(starts[state], starts[state + 1]):
                owner = owners[pairs[entry]]
                if allowed[pairs[entry]] and highest[owner] < heights[source]:
                    highest[owner], stack[count] = heights[source], owner
                    count += 1

"""Backs up states one at a time, always the one that would change most."""

import numpy as np

from dp_envs.support.arrays import Floats, Ints
from dp_planners.numerics.precision import SMALLEST_CHANGE, relative_noise
from dp_planners.operators.bellman import Bellman
from dp_planners.operators.jit import kernel_for
from dp_planners.operators.primitives import helper

_STEPS_PER_PRIORITY = 15


class PriorityQueue:
    def __init__(self, bellman: Bellman) -> None:
        self._bellman, self._incoming = bellman, bellman.predecessors()

    def back_up(self, values: Floats, count: int) -> Floats:
        """New values after at most `count` backups."""
        bellman, incoming = self._bellman, self._incoming
        values = values.copy()
        kernel_for(_back_up_most_urgent, _STEPS_PER_PRIORITY * (incoming.nnz + 2 * count))(
            bellman.first_pair,
            bellman.states,
            incoming.indptr,
            incoming.indices,
            bellman.gamma * incoming.data,
            bellman.q_values(values),
            values,
            count,
            relative_noise(bellman),
        )
        return values


def _back_up_most_urgent(
    first_pair: Ints,
    owners: Ints,
    starts: Ints,
    pairs: Ints,
    weights: Floats,
    q: Floats,
    values: Floats,
    count: int,
    noise: float,
) -> None:
    # A tournament: leaf n_states + s holds the priority of s, and each node its children's best.
    n_states = len(values)
    tree = np.zeros(2 * n_states)
    for state in range(n_states):
        _update_priority(tree, first_pair, q, values, state, noise)
    for _ in range(count):
        node = 1
        while node < n_states:
            node = 2 * node + int(tree[2 * node + 1] > tree[2 * node])
        state = node - n_states
        best = q[first_pair[state] : first_pair[state + 1]].max()
        change, values[state] = best - values[state], best
        if change == 0:
            return
        last = starts[state + 1] - 1
        for entry in range(starts[state], last + 1):
            q[pairs[entry]] += weights[entry] * change
            if entry == last or owners[pairs[entry + 1]] != owners[pairs[entry]]:
                _update_priority(tree, first_pair, q, values, owners[pairs[entry]], noise)
        _update_priority(tree, first_pair, q, values, state, noise)


@helper
def _update_priority(
    tree: Floats, first_pair: Ints, q: Floats, values: Floats, state: int, noise: float
) -> None:
    node, best = len(values) + state, -np.inf
    for pair in range(first_pair[state], first_pair[state + 1]):
        best = max(best, q[pair])
    change = abs(best - values[state])
    # The rounding of a large value never ends, and must not keep a small value waiting.
    tree[node] = change if change > noise * abs(values[state]) else min(change, SMALLEST_CHANGE)
    while node > 1:
        node //= 2
        tree[node] = max(tree[2 * node], tree[2 * node + 1])

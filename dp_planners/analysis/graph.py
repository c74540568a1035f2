"""The graph of a model: what can reach what, and where a policy can stay.

An *end component* is a set of states, with some of their pairs, that a policy can stay in for
ever while it visits them all.
"""

from functools import cached_property

import numpy as np
import scipy

from dp_envs.support.arrays import Flags, Floats, Ints, offsets, run_lengths, run_numbers
from dp_planners.operators.bellman import Bellman
from dp_planners.operators.jit import kernel_for
from dp_planners.operators.pairs import Policy, is_mixed
from dp_planners.operators.storage import Matrix


class Graph:
    """The possible transitions of an operator. `allowed` always flags a subset of its pairs."""

    def __init__(self, bellman: Bellman) -> None:
        self.pairs, self.matrix, self.owners = bellman.pairs, bellman.matrix(), bellman.states
        self.ends = np.zeros(bellman.n_pairs, bool) if bellman.exits is None else bellman.exits > 0

    def leads_into(self, states: Flags) -> Flags:
        """Which pairs may lead to one of the states."""
        return self.matrix @ states.astype(float) > 0

    def leaves(self, labels: Ints) -> Flags:
        """Which pairs may lead to a state with another label than their own."""
        leaving = np.zeros(self.pairs.n_pairs, bool)
        leaving[self._entry_pairs[labels[self.matrix.indices] != labels[self._entry_states]]] = True
        return leaving

    def end_components(self, allowed: Flags) -> tuple[Flags, Ints]:
        """The pairs that a policy can repeat for ever, and a label for each state.

        States with such a pair and the same label can all reach each other by such pairs.
        """
        allowed = allowed & ~self.ends
        while True:
            allowed = self._without_dead_ends(allowed)
            labels = strong_components(self.between_states(allowed))
            kept = allowed & ~self.leaves(labels)
            if np.array_equal(kept, allowed):
                return allowed, labels
            allowed = kept

    def sure_to_end(self) -> Flags:
        """The pairs after which some policy ends the episode with probability 1."""
        allowed = np.ones(self.pairs.n_pairs, bool)
        while True:
            hopeful = self.can_end(allowed)
            kept = allowed & hopeful[self.owners] & ~self.leads_into(~hopeful)
            if np.array_equal(kept, allowed):
                return allowed
            allowed = self._without_dead_ends(kept)

    def can_end(self, allowed: Flags) -> Flags:
        """The states from which the allowed pairs may end the episode."""
        return self.can_reach(self.pairs.any_of(allowed & self.ends), allowed)

    def can_reach(self, targets: Flags, allowed: Flags) -> Flags:
        reached = np.zeros(len(targets), bool)
        reached[breadth_first(self.between_states(allowed).T.tocsr(), targets.nonzero()[0])] = True
        return reached

    def towards(self, targets: Flags | None = None) -> Ints:
        """A policy that heads for the target states, or for the end of the episode.

        Each pair may get closer, which makes arrival certain, and is the closest on average.
        """
        arrivals = self.ends if targets is None else targets[self.owners]
        distances = scipy.sparse.csgraph.dijkstra(
            self.between_states(np.ones_like(arrivals)).T,
            indices=self.pairs.any_of(arrivals).nonzero()[0],
            unweighted=True,
            min_only=True,
        )
        distances = np.minimum(distances, len(distances)) + 1
        closer = arrivals.copy()
        gains = distances[self.matrix.indices] < distances[self._entry_states]
        closer[self._entry_pairs[gains]] = True
        return self.pairs.argmax(np.where(closer, -(self.matrix @ distances), -np.inf))

    def made_to_end(self, policy: Policy) -> Policy:
        """The policy, heading for the end in the states from which it would never get there."""
        hopeful = self.can_end(self.pairs.as_weights(policy) > 0)
        if hopeful.all():
            return policy
        if is_mixed(policy):
            return np.where(hopeful[self.owners], policy, self.pairs.as_weights(self.towards()))
        return np.where(hopeful, policy, self.towards())

    def final_states(self, rewards: Floats) -> Flags:
        """The states in which nothing more can happen: no reward, and no move to another."""
        return ~self.pairs.any_of((rewards != 0) | self.leaves(np.arange(self.pairs.n_states)))

    def between_states(self, allowed: Flags) -> Matrix:
        """Shape (states, states): where the allowed pairs may lead."""
        lengths = run_lengths(self.matrix.indptr)
        columns = self.matrix.indices[allowed.repeat(lengths)]
        starts = offsets(lengths * allowed)[self.pairs.first]
        return adjacency(starts, columns)

    def _without_dead_ends(self, allowed: Flags) -> Flags:
        """Drop the pairs that lead to a state that cannot move on, and so on backwards.

        The callers' loops would find these too, but one state in each round.
        """
        moves = allowed & self._moves
        counts = np.add.reduceat(moves, self.pairs.first[:-1], dtype=np.int32)
        incoming = self._incoming
        kernel_for(_cascade, self.matrix.nnz)(
            incoming.indptr, incoming.indices, self.owners, moves, counts
        )
        return moves | (allowed & ~self._moves)

    @cached_property
    def _moves(self) -> Flags:
        return self.ends | self.leaves(np.arange(self.pairs.n_states))

    @cached_property
    def _incoming(self) -> Matrix:
        return self.matrix.T.tocsr()

    @cached_property
    def _entry_pairs(self) -> Ints:
        return run_numbers(self.matrix.indptr)

    @cached_property
    def _entry_states(self) -> Ints:
        return self.owners[self._entry_pairs]


def adjacency(starts: Ints, columns: Ints) -> Matrix:
    """A graph for `scipy.sparse.csgraph`."""
    n_nodes = len(starts) - 1
    return scipy.sparse.csr_array((np.ones(len(columns)), columns, starts), (n_nodes, n_nodes))


def strong_components(graph: Matrix) -> Ints:
    """A label for each node. SciPy numbers a component after all that it leads to."""
    # SciPy's search never returns from a graph that lists an edge twice.
    graph.sum_duplicates()
    return scipy.sparse.csgraph.connected_components(graph, connection="strong")[1]


def first_alike(labels: Ints) -> Ints:
    """For each node, the first one with the same label."""
    return np.unique(labels, return_index=True)[1][labels]


def breadth_first(graph: Matrix, sources: Ints) -> Ints:
    """The nodes that the sources reach, nearest first."""
    firsts = sources.astype(graph.indices.dtype)
    starts = np.append(graph.indptr, graph.indptr[-1:] + len(firsts))
    rooted = adjacency(starts, np.concatenate((graph.indices, firsts)))
    return scipy.sparse.csgraph.breadth_first_order(
        rooted, graph.shape[0], return_predecessors=False
    )[1:]


def _cascade(starts: Ints, pairs: Ints, owners: Ints, moves: Flags, counts: Ints) -> None:
    stuck = list(np.nonzero(counts == 0)[0])
    while stuck:
        state = stuck.pop()
        for pair in pairs[starts[state] : starts[state + 1]]:
            if moves[pair]:
                moves[pair] = False
                counts[owners[pair]] -= 1
                if counts[owners[pair]] == 0:
                    stuck.append(np.int64(owners[pair]))

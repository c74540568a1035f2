"""Where a run spends the long term, which is all that its average reward depends on.

A *closed class* of a Markov chain is a set of states that reach each other and nothing else.
Under any policy, each lies within a maximal end component of the model.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from dp_envs.model.rows import pick
from dp_envs.support.arrays import Flags, Floats, Ints, offsets
from dp_planners.analysis.graph import Graph, strong_components
from dp_planners.operators.bellman import Bellman
from dp_planners.operators.listed import Sparse
from dp_planners.operators.pairs import Pairs

# A model that cannot list its entries is written out for its graph only up to here.
MOST_CELLS_TO_ANALYSE = 8_000_000
_TIE_IN_GAINS = 1e-11


class Part(NamedTuple):
    """Some states and pairs of an operator, numbered afresh, and the numbers that they had."""

    bellman: Bellman
    states: Ints
    origin: Ints


def restricted(bellman: Bellman, kept: Flags) -> Part:
    """The `kept` pairs and their states. A move to any other state ends the episode."""
    owning, origin = bellman.pairs.any_of(kept), kept.nonzero()[0]
    states = owning.nonzero()[0]
    if len(origin) == bellman.n_pairs:
        return Part(bellman, states, origin)
    rows = bellman.matrix()[origin]
    exits = rows @ (~owning).astype(float)
    part = Bellman(
        Pairs(offsets(np.bincount(bellman.states[origin])[states])),
        Sparse.of(rows[:, states], bellman.facts.precision),
        bellman.rewards[origin],
        bellman.gamma,
        exits if exits.any() else None,
        pick(bellman.cancelled, origin),
    )
    return Part(part, states, origin)


class Groups:
    """Reductions over the elements that share a label. `numbers` has the labels as 0, 1, ..."""

    def __init__(self, labels: Ints) -> None:
        _, self.firsts, self.numbers = np.unique(labels, return_index=True, return_inverse=True)
        self.count = len(self.firsts)

    def highest(self, values: Floats) -> Floats:
        found = np.full(self.count, -np.inf)
        np.maximum.at(found, self.numbers, values)
        return found

    def lowest(self, values: Floats) -> Floats:
        return -self.highest(-values)

    def mean(self, values: Floats | Flags) -> Floats:
        return np.bincount(self.numbers, values) / np.bincount(self.numbers)


class EndComponents:
    """The maximal end components of a model that never ends.

    Attributes:
        inside: The pairs that stay in their component.
        part: The model of those pairs alone. In it, every state can reach all of its component.
        groups: The component of each state of `part`.
    """

    def __init__(self, bellman: Bellman) -> None:
        self.bellman, self._whole_graph = bellman, Graph(bellman)
        self.inside, labels = self._whole_graph.end_components(np.ones(bellman.n_pairs, bool))
        self.part = restricted(bellman, self.inside)
        self.groups = Groups(labels[self.part.states])

    @cached_property
    def graph(self) -> Graph:
        """That of `part`."""
        return self._whole_graph if self.inside.all() else Graph(self.part.bellman)

    def with_one_class(self, pairs: Ints, merits: Floats | Flags) -> tuple[Ints, Flags]:
        """A policy of `part` with one closed class in each component, and those classes' states.

        It keeps the class of `pairs` with the best mean merit, and each pair that may lead there.
        """
        recurrent, labels = closed_classes(self.part.bellman.following(pairs))
        classes, component = Groups(labels), self.groups.numbers
        merit = np.where(recurrent, classes.mean(merits)[classes.numbers], -np.inf)
        best = np.flatnonzero(recurrent & ~(merit < self.groups.highest(merit)[component]))
        home = labels == labels[best[Groups(component[best]).firsts]][component]
        if np.array_equal(home, recurrent):
            return pairs, home
        arrives = self.graph.can_reach(home, self.graph.pairs.as_weights(pairs) > 0)
        return np.where(arrives, pairs, self.graph.towards(home)), home


def closed_classes(chain: Bellman) -> tuple[Flags, Ints]:
    """The states that are in one, and labels that tell the classes apart."""
    graph = Graph(chain)
    labels = strong_components(graph.between_states(np.ones(chain.n_pairs, bool)))
    return np.bincount(labels, graph.leaves(labels))[labels] == 0, labels


def keeping_gain(bellman: Bellman, gains: Floats) -> Flags:
    """The pairs of each state after which the expected gain is highest, but for rounding."""
    if gains.min() == gains.max():
        return np.ones(bellman.n_pairs, bool)
    moves = bellman.matrix().tocoo()
    here, there = gains[bellman.states[moves.row]], gains[moves.col]
    # Summed as differences, so that a rare move to a worse class is not lost in rounding.
    sizes = np.abs(here) + np.abs(there)
    moving = moves.data * (np.abs(there - here) > _TIE_IN_GAINS * sizes)
    drift = np.bincount(moves.row, moving * (there - here), bellman.n_pairs)
    doubt = _TIE_IN_GAINS * np.bincount(moves.row, moving * sizes, bellman.n_pairs)
    return drift + doubt >= bellman.pairs.spread(bellman.best(drift - doubt))

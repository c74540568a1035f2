"""Quotients: operators in which some states are merged or ended, while all keep their numbers."""

from typing import NamedTuple

import numpy as np
import scipy

from dp_envs.support.arrays import Flags, Floats, Ints, offsets
from dp_planners.operators.bellman import Bellman
from dp_planners.operators.listed import Sparse
from dp_planners.operators.pairs import Pairs
from dp_planners.operators.storage import Matrix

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
    n_states = bellman.n_states
    merged = heads != np.arange(n_states)
    added = (merged if may_stop is None else merged | may_stop).nonzero()[0]
    links = np.where(merged[added], heads[added], ENDED)
    old = (kept & (heads[bellman.states] != ENDED)).nonzero()[0]
    rows = bellman.matrix()[old]
    exits = rows @ (heads == ENDED).astype(float)
    exits = np.append(
        exits if bellman.exits is None else exits + bellman.exits[old], links == ENDED
    )

    owners = np.concatenate((heads[bellman.states[old]], added))
    order = owners.argsort(kind="stable")
    matrix = scipy.sparse.vstack(
        (rows @ _pointing_to(heads, n_states), _pointing_to(links, n_states)), format="csr"
    )

    def carried_over(by_pair: Floats) -> Floats:
        return np.append(by_pair[old], np.zeros(len(added)))[order]

    result = Bellman(
        Pairs(offsets(np.bincount(owners, minlength=n_states))),
        Sparse.of(matrix[order], bellman.facts.precision),
        carried_over(bellman.rewards),
        bellman.gamma,
        exits[order] if exits.any() else None,
        None if bellman.cancelled is None else carried_over(bellman.cancelled),
    )
    return Quotient(result, np.append(old, np.full(len(added), ENDED))[order])


def ended_in(bellman: Bellman, states: Flags, kept: Flags | None = None) -> Quotient:
    """The operator in which these states are worth 0, and entering one ends the episode."""
    heads = np.where(states, ENDED, np.arange(bellman.n_states))
    return quotient(bellman, heads, np.ones(bellman.n_pairs, bool) if kept is None else kept)


def _pointing_to(targets: Ints, n_states: int) -> Matrix:
    real = targets != ENDED
    arrays = np.ones(np.count_nonzero(real)), targets[real], offsets(real.astype(np.int32))
    return scipy.sparse.csr_array(arrays, (len(targets), n_states))

"""Merges and ends states of an operator, while every state keeps its number."""

from typing import NamedTuple

import numpy as np
import scipy

from dp_envs.support.arrays import Flags, Ints, offsets
from dp_planners.bellman.listed import SparseBellman
from dp_planners.bellman.operator import Bellman

ENDED = -1
"""The head of a state in which the episode is over, and the origin of a pair that was added."""


class Rewired(NamedTuple):
    bellman: Bellman
    origin: Ints
    """For each pair, the pair that it was."""


def rewired(bellman: Bellman, heads: Ints, kept: Flags, may_stop: Flags | None = None) -> Rewired:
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
    if bellman.exits is not None:
        exits += bellman.exits[old]
    exits = np.append(exits, links == ENDED)

    owners = np.concatenate((heads[bellman.states[old]], added))
    order = owners.argsort(kind="stable")
    nothing = np.zeros(len(added))
    matrix = scipy.sparse.vstack(
        (rows @ _pointing_to(heads, n_states), _pointing_to(links, n_states)), format="csr"
    )
    result = SparseBellman.of(
        matrix[order],
        first_pair=offsets(np.bincount(owners, minlength=n_states)),
        rewards=np.append(bellman.rewards[old], nothing)[order],
        gamma=bellman.gamma,
        exits=exits[order] if exits.any() else None,
        precision=bellman.precision,
        cancelled=None
        if bellman.cancelled is None
        else np.append(bellman.cancelled[old], nothing)[order],
    )
    return Rewired(result, np.append(old, np.full(len(added), ENDED))[order])


def ended_in(bellman: Bellman, states: Flags, kept: Flags | None = None) -> Rewired:
    """The operator in which these states are worth 0, and entering one ends the episode."""
    heads = np.where(states, ENDED, np.arange(bellman.n_states))
    return rewired(bellman, heads, np.ones(bellman.n_pairs, bool) if kept is None else kept)


def _pointing_to(targets: Ints, n_states: int) -> object:
    real = targets != ENDED
    arrays = np.ones(np.count_nonzero(real)), targets[real], offsets(real.astype(np.int32))
    return scipy.sparse.csr_array(arrays, (len(targets), n_states))

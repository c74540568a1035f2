"""Greedy choice: ties, and greedy, tie-sharing and epsilon-greedy policies."""

import numpy as np
import scipy

from dp_envs.support.arrays import Flags, Floats, offsets, take_runs
from dp_planners.bellman.operator import Bellman

# Wide enough for the rounding that builds up in values, too narrow for any real difference.
_TIE_WIDTH = 1e-12


def ties(bellman: Bellman, q: Floats, at_most: float = np.inf) -> Flags:
    """The pairs that are best but for rounding, and no further than `at_most` from the best."""
    best = bellman.spread(bellman.best(q))
    width = np.minimum(_TIE_WIDTH * (np.abs(best) + bellman.reward_sizes), at_most)
    return ~(q < best - width)


def greedy(bellman: Bellman, q: Floats, *, share: bool = False, epsilon: float = 0.0) -> Floats:
    """The greedy policy's weights. It takes the first of tied pairs, unless it shares them."""
    tied = ties(bellman, q)
    policy = bellman.shared_among(tied) if share else bellman.as_weights(bellman.first_of(tied))
    return exploring(bellman, policy, epsilon)


def exploring(bellman: Bellman, policy: Floats, epsilon: float) -> Floats:
    """The policy that acts at random with probability `epsilon`, and else follows `policy`."""
    return (1 - epsilon) * policy + epsilon * uniform(bellman) if epsilon else policy


def uniform(bellman: Bellman) -> Floats:
    return bellman.spread(1 / bellman.pair_counts)


def softened(bellman: Bellman, epsilon: float) -> Bellman:
    """The operator whose optimal values are those of the best epsilon-soft policy.

    Each of its pairs is an intention, which with probability `epsilon` turns into any pair of
    the same state.
    """
    _, siblings = take_runs(bellman.first_pair, bellman.states)
    counts = bellman.spread(bellman.pair_counts)
    intended = siblings == np.arange(bellman.n_pairs).repeat(counts)
    weights = (epsilon / counts).repeat(counts) + (1 - epsilon) * intended
    mixture = scipy.sparse.csr_array((weights, siblings, offsets(counts)), (bellman.n_pairs,) * 2)
    return bellman.mixed(mixture, bellman.first_pair)

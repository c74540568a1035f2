"""Greedy choice: ties, and greedy, tie-sharing and epsilon-greedy policies."""

import numpy as np
import scipy

from dp_envs.support.arrays import Flags, Floats, offsets, take_runs
from dp_planners.operators.bellman import Bellman, mixed, reward_sizes
from dp_planners.operators.pairs import Pairs

# Wide enough for the rounding that builds up in values, too narrow for any real difference.
_TIE_WIDTH = 1e-12


def ties(bellman: Bellman, q: Floats, at_most: float = np.inf) -> Flags:
    """The pairs that are best but for rounding, and no further than `at_most` from the best."""
    best = bellman.pairs.spread(bellman.best(q))
    width = np.minimum(_TIE_WIDTH * (np.abs(best) + reward_sizes(bellman)), at_most)
    return ~(q < best - width)


def greedy(bellman: Bellman, q: Floats, *, share: bool = False, epsilon: float = 0.0) -> Floats:
    """The greedy policy's weights. It takes the first of tied pairs, unless it shares them."""
    pairs, tied = bellman.pairs, ties(bellman, q)
    policy = pairs.shared_among(tied) if share else pairs.as_weights(pairs.first_of(tied))
    return exploring(pairs, policy, epsilon)


def exploring(pairs: Pairs, policy: Floats, epsilon: float) -> Floats:
    """The policy that acts at random with probability `epsilon`, and else follows `policy`."""
    return (1 - epsilon) * policy + pairs.spread(epsilon / pairs.counts) if epsilon else policy


def epsilon_soft(bellman: Bellman, epsilon: float) -> Bellman:
    """The operator whose optimal values are those of the best epsilon-soft policy.

    Such a policy gives each of a state's n actions a probability of at least epsilon / n. So
    each pair becomes an intention, which with probability epsilon turns into any of the n.
    """
    pairs = bellman.pairs
    _, siblings = take_runs(pairs.first, pairs.states)
    counts = pairs.spread(pairs.counts)
    intended = siblings == np.arange(pairs.n_pairs).repeat(counts)
    weights = (epsilon / counts).repeat(counts) + (1 - epsilon) * intended
    mixture = scipy.sparse.csr_array((weights, siblings, offsets(counts)), (pairs.n_pairs,) * 2)
    return mixed(bellman, mixture, pairs)

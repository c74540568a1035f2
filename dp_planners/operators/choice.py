"""Greedy choice: ties, and greedy, tie-sharing and epsilon-greedy policies."""

import numpy as np

from dp_envs.support.arrays import Flags, Floats
from dp_planners.operators.bellman import Bellman, reward_sizes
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

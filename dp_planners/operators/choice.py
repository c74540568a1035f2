"""Greedy choice: ties, and greedy, tie-sharing and epsilon-greedy policies."""

from dp_envs.support.arrays import Floats
from dp_planners.operators.bellman import Bellman
from dp_planners.operators.pairs import Pairs
from dp_planners.operators.ties import ties


def greedy(bellman: Bellman, q: Floats, *, share: bool = False, epsilon: float = 0.0) -> Floats:
    """The greedy policy's weights. It takes the first of tied pairs, unless it shares them."""
    pairs, tied = bellman.pairs, ties(bellman, q)
    policy = pairs.shared_among(tied) if share else pairs.as_weights(pairs.first_of(tied))
    return exploring(pairs, policy, epsilon)


def exploring(pairs: Pairs, policy: Floats, epsilon: float) -> Floats:
    """The policy that acts at random with probability `epsilon`, and else follows `policy`."""
    return (1 - epsilon) * policy + pairs.spread(epsilon / pairs.counts) if epsilon else policy

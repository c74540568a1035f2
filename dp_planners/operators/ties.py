"""Which pairs are best: but for rounding, or for all that an error bound can tell."""

import numpy as np

from dp_envs.support.arrays import Flags, Floats
from dp_planners.operators.bellman import Bellman, reward_sizes

TIE_WIDTH = 1e-12
"""Wide enough for the rounding that builds up in values, too narrow for any real difference."""
UNDERFLOW = 1e-300
"""Floats lose their digits not far below here, so no smaller difference counts."""


def ties(bellman: Bellman, q: Floats, at_most: float = np.inf) -> Flags:
    """The pairs that are best but for rounding, and no further than `at_most` from the best."""
    best = bellman.pairs.spread(bellman.best(q))
    width = np.minimum(TIE_WIDTH * (np.abs(best) + reward_sizes(bellman)) + UNDERFLOW, at_most)
    return ~(q < best - width)


def not_ruled_out(
    bellman: Bellman, values: Floats, bounds: Floats | float, allowed: Flags | bool = True
) -> Flags:
    """The `allowed` pairs that may be best, given values with these error bounds."""
    if not np.isfinite(bounds).all():
        return np.full(bellman.n_pairs, allowed)
    q, precision = bellman.q_values(values), 2 * bellman.facts.precision
    errors = bellman.gamma * bellman.storage.expect(bounds + precision * np.abs(values))
    errors += precision * reward_sizes(bellman)
    surely = bellman.best(np.where(allowed, q - errors, -np.inf))
    return allowed & ~(q + errors < bellman.pairs.spread(surely))

"""Each state's scale: the expected discounted sum of the sizes of the rewards that are collected.

It is at least the size of the value, and is larger only where gains and losses cancel.
"""

import numpy as np

from dp_envs.support.arrays import Floats
from dp_planners.numerics.precision import Precision
from dp_planners.numerics.stages import settle
from dp_planners.operators.bellman import Bellman, reward_sizes
from dp_planners.operators.ties import not_ruled_out
from dp_planners.proofs.accuracy import DEFAULT_TOL, RELAXED_SHARE

# The values are not the true ones, nor the plan's.
CAUTION = 0.99


def least_scales(bellman: Bellman, values: Floats, steps: int = 1) -> Floats:
    """Looking this many steps ahead, over every pair that the plan may take."""
    scales, rewards = np.abs(values), np.abs(bellman.rewards)
    q, margins = (
        bellman.q_values(values),
        4 * DEFAULT_TOL * bellman.with_rewards(rewards).q_values(scales),
    )
    ruled_out = q + margins < bellman.pairs.spread(bellman.best(q - margins))
    costs = bellman.with_rewards(np.where(ruled_out, -np.inf, -rewards))
    for _ in range(steps):
        scales = np.maximum(scales, -costs.backup(-scales).values)
    return CAUTION * scales


def rounding_scales(bellman: Bellman, values: Floats, bounds: Floats) -> Floats:
    """Stand-ins for the scales, which allow for the rounding of rewards that cancel further on.

    A gamble that ties with doing nothing cannot be proven to be worth exactly 0, whichever the
    plan takes. So these follow a policy that tries every pair that may be best.
    """
    policy = bellman.pairs.shared_among(not_ruled_out(bellman, values, bounds))
    chain = bellman.following(policy).with_rewards(bellman.mean(reward_sizes(bellman), policy))
    scales = settle(
        chain, np.zeros_like(values), Precision(np.inf, 1e-6 * (1 - bellman.gamma or 1e-3))
    )
    return np.maximum(scales, 0) * RELAXED_SHARE / DEFAULT_TOL

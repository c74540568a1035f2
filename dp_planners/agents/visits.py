"""How a Markov chain carries probability forwards: the transpose of its expectation."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np
import scipy

from dp_envs.arrays import Flags, Floats, sums_by
from dp_planners.bellman.factored import FactoredBellman
from dp_planners.bellman.linear import MOST_STATES_TO_FACTORISE, factorised
from dp_planners.bellman.listed import DenseBellman
from dp_planners.bellman.operator import Bellman

_KRYLOV_RESTARTS = 25


def forward_step(chain: Bellman) -> Callable[[Floats], Floats]:
    """From one step's distribution over states to the next step's, less what has ended."""
    if isinstance(chain, FactoredBellman):
        return partial(_through_factors, chain)
    return (chain.array if isinstance(chain, DenseBellman) else chain.matrix()).T.dot


def total_visits(chain: Bellman, start: Floats, stops: Flags) -> Floats:
    """The expected discounted visits to each state, until the first to any of `stops`."""
    size, weights = chain.n_states, chain.gamma * ~stops
    if size > MOST_STATES_TO_FACTORISE:
        advance = forward_step(chain)
        operator = scipy.sparse.linalg.LinearOperator(
            (size, size), lambda visits: visits - advance(weights * visits), dtype=float
        )
        visits, failed = scipy.sparse.linalg.gmres(
            operator, start, rtol=1e-12, maxiter=_KRYLOV_RESTARTS
        )
        if not failed:
            return visits
    onward = scipy.sparse.diags_array(weights) @ chain.matrix()
    return factorised(scipy.sparse.eye_array(size) - onward.T).solve(np.array(start))


def _through_factors(chain: FactoredBellman, here: Floats) -> Floats:
    if isinstance(chain.post_states, np.ndarray):
        here = sums_by(chain.post_states, here, math.prod(map(len, chain.factors)))
    else:
        here = chain.post_states.T @ here
    for factor in chain.factors:
        # Carries the first axis forwards, and moves it to the end.
        here = here.reshape(len(factor), -1).T.dot(factor)
    return here.ravel()

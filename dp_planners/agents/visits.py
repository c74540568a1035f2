"""How often a Markov chain visits each state."""

import numpy as np
import scipy

from dp_envs.support.arrays import Flags, Floats
from dp_planners.bellman.linear import MOST_STATES_TO_FACTORISE, factorised
from dp_planners.bellman.operator import Bellman

_KRYLOV_RESTARTS = 25


def total_visits(chain: Bellman, start: Floats, stops: Flags) -> Floats:
    """The expected discounted visits to each state, until the first to any of `stops`."""
    size, weights = chain.n_states, chain.gamma * ~stops
    if size > MOST_STATES_TO_FACTORISE:
        operator = scipy.sparse.linalg.LinearOperator(
            (size, size), lambda visits: visits - chain.carry(weights * visits), dtype=float
        )
        visits, failed = scipy.sparse.linalg.gmres(
            operator, start, rtol=1e-12, maxiter=_KRYLOV_RESTARTS
        )
        if not failed:
            return visits
    onward = scipy.sparse.diags_array(weights) @ chain.matrix()
    return factorised(scipy.sparse.eye_array(size) - onward.T).solve(np.array(start))

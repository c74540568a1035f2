"""The linear program: the lowest V with V(s) >= Q(s, a) for every pair."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import scipy

from dp_planners.errors import NotConvergedError
from dp_planners.numerics.proposal import Proposal
from dp_planners.numerics.stages import exactly, refinements
from dp_planners.operators.vectors import largest_magnitude
from dp_planners.planners.base import Planner, Task


@dataclass(frozen=True)
class LinearProgram(Planner):
    """Finds the lowest values that no backup raises, with SciPy's HiGHS. It takes no warm start."""

    def steps(self, task: Task) -> Iterator[Proposal]:
        """One for the optimal vertex of `task`, and more if its accuracy falls short."""
        bellman = task.bellman
        own_state = scipy.sparse.eye_array(bellman.n_states, format="csr")[bellman.states]
        # HiGHS's tolerances are absolute.
        scale = largest_magnitude(bellman.best(bellman.rewards)) or 1.0
        result = scipy.optimize.linprog(
            np.ones(bellman.n_states),
            A_ub=bellman.gamma * bellman.matrix() - own_state,
            b_ub=-bellman.rewards / scale,
            bounds=(None, None),
        )
        if not result.success:
            raise NotConvergedError(f"HiGHS failed: {result.message} Try the planner 'auto'")
        values = result.x * scale
        yield Proposal(values, sweeps=0, stable=True)
        # Where those tolerances are too coarse, finish from the vertex that HiGHS found.
        for last in exactly(bellman, values, 0.0):
            yield last
        yield from refinements(bellman, last.values, task.precision)

"""The linear program: the lowest V with V(s) >= Q(s, a) for every pair."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import scipy

from dp_envs.support.arrays import largest_magnitude
from dp_planners.errors import NotConvergedError
from dp_planners.planners.auto.refinement import refinements
from dp_planners.planners.auto.stages import exactly
from dp_planners.planners.base import Planner, Proposal, Task


@dataclass(frozen=True)
class LinearProgram(Planner):
    """Solves it with SciPy's HiGHS, which has no use for a warm start."""

    def steps(self, task: Task) -> Iterator[Proposal]:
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
        yield from refinements(task, last.values)

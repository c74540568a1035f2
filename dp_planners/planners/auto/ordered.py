"""Gauss-Seidel sweeps in a good order, for models in which value has far to travel."""

from collections.abc import Generator

import numpy as np

from dp_envs.support.arrays import Floats, largest_magnitude
from dp_planners.bellman.listed import SparseBellman
from dp_planners.bellman.ordering import Ordering
from dp_planners.bellman.worklist import Worklist
from dp_planners.planners.auto.extrapolation import Extrapolator
from dp_planners.planners.base import Proposal

METHOD = "ordered Gauss-Seidel"

_EVALUATIONS = 7
_SHARE_OF_OUTLIERS = 0.02
_LEAST_SWEEPS_PER_STEP = 12
_MOST_SWEEPS = 3000


def ordered(
    bellman: SparseBellman, values: Floats, precision: float, ordering: Ordering
) -> Generator[Proposal, None, Proposal]:
    """Sweep until the residual is within `precision`, or linear solves would have been quicker.

    Returns the last proposal, which is stable in the first case.
    """
    # From below, news of a reward spreads at once. From above, a loop sustains its own hopes.
    # So start as low as nearly every state could fall.
    horizon = 1 / (1 - bellman.gamma) if bellman.gamma < 1 else bellman.n_states
    fall = np.quantile(bellman.backup(values).values - values, _SHARE_OF_OUTLIERS)
    values = values[ordering.order] + horizon * min(fall, 0.0)
    worklist, extrapolator = Worklist(bellman, ordering), Extrapolator(len(values), cautious=True)
    rounds, total = 1, 0.0
    while True:
        before, values = values, values.copy()
        work = worklist.run(values, max(precision, bellman.noise(values)), rounds, _EVALUATIONS)
        total += work + rounds * _EVALUATIONS / 100
        settled = worklist.settled
        if not settled and (jumped := extrapolator.jump(before, values)) is not None:
            values = jumped
            worklist.revisit_all()
        elif work < _LEAST_SWEEPS_PER_STEP:
            rounds *= 2
            extrapolator.forget()
        change = largest_magnitude(values - before)
        proposal = Proposal(values[ordering.places], 1 + int(work), None, change, settled, METHOD)
        if settled or total > _MOST_SWEEPS:
            return proposal
        yield proposal

"""Gauss-Seidel sweeps in a good order, for models in which value has far to travel."""

from collections.abc import Generator

import numpy as np

from dp_envs.support.arrays import Floats
from dp_planners.analysis.ordering import Ordering
from dp_planners.numerics import tuning
from dp_planners.numerics.extrapolation import Extrapolator
from dp_planners.numerics.proposal import Proposal
from dp_planners.numerics.worklist import Worklist
from dp_planners.operators.bellman import Bellman
from dp_planners.operators.operator import noise
from dp_planners.operators.vectors import largest_magnitude

METHOD = "ordered Gauss-Seidel"


def ordered(
    bellman: Bellman, values: Floats, precision: float, ordering: Ordering
) -> Generator[Proposal, None, Proposal]:
    """Sweep until the residual is within `precision`, or linear solves would have been quicker.

    Returns the last proposal, which is stable in the first case.
    """
    # From below, news of a reward spreads at once. From above, a loop sustains its own hopes.
    # So start as low as nearly every state could fall.
    horizon = 1 / (1 - bellman.gamma) if bellman.gamma < 1 else bellman.n_states
    fall = np.quantile(bellman.backup(values).values - values, tuning.SHARE_OF_OUTLIERS)
    values = values[ordering.order] + horizon * min(fall, 0.0)
    worklist, extrapolator = Worklist(bellman, ordering), Extrapolator(len(values), cautious=True)
    rounds, total, evaluations = 1, 0.0, tuning.EVALUATIONS_PER_IMPROVEMENT
    while True:
        before, values = values, values.copy()
        work = worklist.run(values, max(precision, noise(bellman, values)), rounds, evaluations)
        total += work + rounds * evaluations / 100
        settled = worklist.settled
        if not settled and (jumped := extrapolator.jump(before, values)) is not None:
            values = jumped
            worklist.revisit_all()
        elif work < tuning.LEAST_ORDERED_SWEEPS_PER_STEP:
            rounds *= 2
            extrapolator.forget()
        change = largest_magnitude(values - before)
        proposal = Proposal(values[ordering.places], 1 + int(work), None, change, settled, METHOD)
        if settled or total > tuning.MOST_ORDERED_SWEEPS:
            return proposal
        yield proposal

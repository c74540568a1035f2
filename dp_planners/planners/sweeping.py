"""The textbook's ways to sweep: in place or synchronously, on V or on Q."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from dp_envs.model.validation import as_integers, checked_indices
from dp_envs.support import parameters
from dp_envs.support.arrays import Floats, Ints
from dp_planners.analysis.graph import Graph
from dp_planners.errors import NotConvergedError
from dp_planners.numerics.precision import Precision, relative_noise
from dp_planners.numerics.proposal import Proposal
from dp_planners.operators.bellman import Bellman
from dp_planners.operators.operator import noise
from dp_planners.operators.vectors import largest_magnitude
from dp_planners.planners.base import Planner

_MOST_SWEEPS_PER_POLICY = 2_000_000


@dataclass(frozen=True, eq=False, kw_only=True)
class SweepingPlanner(Planner):
    """The options that value iteration, policy evaluation and policy iteration share."""

    in_place: bool | None = None
    on: Literal["v", "q"] = "v"
    theta: float | None = None

    def __post_init__(self) -> None:
        if self.in_place is not None:
            parameters.flag("in_place", self.in_place)
        parameters.one_of("on", self.on, "v", "q")
        if self.theta is not None:
            parameters.positive("theta", self.theta)


def is_in_place(options: SweepingPlanner, bellman: Bellman) -> bool:
    return bellman.prefers_in_place if options.in_place is None else options.in_place


def q_sweeps(
    bellman: Bellman,
    start: Proposal,
    in_place: bool,
    order: Ints | None = None,
    policy: Floats | None = None,
) -> Iterator[Proposal]:
    """A state is worth its best Q value, or their mean under `policy`."""

    def values_of(q: Floats) -> Floats:
        return bellman.best(q) if policy is None else bellman.mean(q, policy)

    q = bellman.pairs.spread(start.values) if start.q_values is None else start.q_values
    while True:
        new_q = bellman.sweep_q(q, order, policy) if in_place else bellman.q_values(values_of(q))
        change, q = largest_magnitude(new_q - q), new_q
        yield Proposal(values_of(q), q_values=q, largest_change=change)


def checked_order(given: ArrayLike, bellman: Bellman) -> Ints:
    order = as_integers("order", given)
    if order.ndim != 1:
        raise ValueError(f"order must be a list of states, not of shape {order.shape}")
    order = checked_indices("state", order, bellman.n_states, "order[{}]".format)
    missing = np.ones(bellman.n_states, bool)
    missing[order] = False
    # A final state may be left out. It is then swept last, where it can change nothing else.
    needed = missing & ~Graph(bellman).final_states(bellman.rewards)
    if needed.any():
        raise ValueError(
            f"order leaves out state {needed.argmax()}, whose value would never change"
        )
    return np.concatenate((order, missing.nonzero()[0]), dtype=np.int32)


def until_still(
    bellman: Bellman,
    sweeps: Iterator[Proposal],
    values: Floats,
    theta: float | None,
    precision: Precision,
) -> Iterator[Proposal]:
    """Until the largest change is below `theta` or `precision`, or all that is left is rounding."""
    # Values that tend to 0 never settle relative to their own size.
    least_size = 1e-6 * largest_magnitude(values)
    for sweep in islice(sweeps, _MOST_SWEEPS_PER_POLICY):
        yield sweep
        change, size = sweep.largest_change or 0.0, max(largest_magnitude(sweep.values), least_size)
        small = theta or min(precision.absolute, (precision.relative or np.inf) * size)
        if not change or not change >= small:
            return
        if not change > noise(bellman, sweep.values):
            rounding = relative_noise(bellman) * np.abs(values)
            if (np.abs(sweep.values - values) <= np.maximum(small, rounding)).all():
                return
        values = sweep.values
    raise NotConvergedError(
        f"evaluating one policy took over {_MOST_SWEEPS_PER_POLICY:,} sweeps: "
        "leave out in_place, on and theta, or start from a policy that ends sooner"
    )

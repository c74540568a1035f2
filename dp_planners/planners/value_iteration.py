"""Value iteration: V(s) <- max over a of r(s, a) + gamma * sum over s' of P(s' | s, a) V(s')."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from dp_envs.model.validation import as_integers, checked_indices
from dp_envs.support.arrays import Floats, Ints, largest_magnitude
from dp_planners.bellman.operator import Bellman
from dp_planners.planners.average import relative_value_iteration
from dp_planners.planners.base import Proposal, Task
from dp_planners.planners.sweeping import SweepingPlanner


@dataclass(frozen=True, eq=False, kw_only=True)
class ValueIteration(SweepingPlanner):
    """Backs up every state with its best action, sweep after sweep."""

    order: ArrayLike | None = None
    """The states in the order of an asynchronous sweep. A state may come more than once."""

    def steps(self, task: Task) -> Iterator[Proposal]:
        bellman = task.bellman
        order = None if self.order is None else _checked_order(self.order, bellman)
        in_place = order is not None or self.sweeps_in_place(bellman)
        sweeps = _on_v if self.on == "v" else _on_q
        return sweeps(bellman, task.values, in_place, order)

    def average_steps(self, task: Task) -> Iterator[Proposal]:
        self.require_plain_sweeps("criterion='average'", self.order)
        return relative_value_iteration(task.bellman, task.values)

    @property
    def synchronous(self) -> bool:  # type: ignore[override]
        return self.could_be_synchronous and self.order is None

    def check_horizon(self) -> None:
        self.require_plain_sweeps("a horizon", self.order)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.order is not None and self.in_place is not None and not self.in_place:
            raise ValueError("order has no effect on synchronous sweeps: leave out in_place=False")


def _on_v(
    bellman: Bellman, values: Floats, in_place: bool, order: Ints | None
) -> Iterator[Proposal]:
    while True:
        backup = bellman.sweep(values, order) if in_place else bellman.backup(values)
        values = backup.values
        yield Proposal(values, largest_change=backup.largest_change)


def _on_q(
    bellman: Bellman, values: Floats, in_place: bool, order: Ints | None
) -> Iterator[Proposal]:
    q = bellman.spread(values)
    while True:
        new_q = bellman.sweep_q(q, order) if in_place else bellman.q_values(bellman.best(q))
        change, q = largest_magnitude(new_q - q), new_q
        yield Proposal(bellman.best(q), q_values=q, largest_change=change)


def _checked_order(given: ArrayLike, bellman: Bellman) -> Ints:
    order = as_integers("order", given)
    if order.ndim != 1:
        raise ValueError(f"order must be a list of states, not of shape {order.shape}")
    order = checked_indices("state", order, bellman.n_states, "order[{}]".format)
    missing = np.ones(bellman.n_states, bool)
    missing[order] = False
    # A final state may be left out. It is then swept last, where it can change nothing else.
    needed = missing & ~bellman.final_states()
    if needed.any():
        raise ValueError(
            f"order leaves out state {needed.argmax()}, whose value would never change"
        )
    return np.concatenate((order, missing.nonzero()[0]), dtype=np.int32)

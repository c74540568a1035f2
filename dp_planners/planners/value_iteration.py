"""Value iteration (Sutton and Barto, section 4.4).

Repeat, for each state s:
    V(s) <- max over a of  r(s, a) + gamma * sum over s' of P(s' | s, a) V(s')
"""

from collections.abc import Iterator
from dataclasses import dataclass

from numpy.typing import ArrayLike

from dp_planners.numerics.proposal import Proposal
from dp_planners.planners.base import Task
from dp_planners.planners.sweeping import SweepingPlanner, checked_order, is_in_place, q_sweeps


@dataclass(frozen=True, eq=False, kw_only=True)
class ValueIteration(SweepingPlanner):
    """Backs up every state with its best action, sweep after sweep.

    Args:
        in_place: Whether a sweep uses what it has just written. By default it does, on the CPU.
        on: The table that is swept: "v" or "q".
        theta: Stop after the first sweep whose largest change is below this.
        order: The states in the order of an asynchronous sweep. A state may come more than once.
    """

    order: ArrayLike | None = None

    def steps(self, task: Task) -> Iterator[Proposal]:
        """One for each sweep of `task`."""
        bellman, values = task.bellman, task.values
        order = None if self.order is None else checked_order(self.order, bellman)
        in_place = order is not None or is_in_place(self, bellman)
        if self.on == "q":
            yield from q_sweeps(bellman, Proposal(values), in_place, order)
        while True:
            backup = bellman.sweep(values, order) if in_place else bellman.backup(values)
            values = backup.values
            yield Proposal(values, largest_change=backup.largest_change)

    @property
    def synchronous(self) -> bool:  # type: ignore[override]
        """Whether its options allow synchronous sweeps on V."""
        return not self.in_place and self.on == "v" and self.order is None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.order is not None and self.in_place is not None and not self.in_place:
            raise ValueError("order has no effect on synchronous sweeps: leave out in_place=False")

"""When to bound the error, which costs a backup or more, and when to give up."""

import math

from dp_planners.numerics.proposal import Proposal
from dp_planners.proofs.accuracy import Estimate

_FIRST_CHECKPOINT = 16
_MOST_STEPS_AHEAD = 30_000_000


class Schedule:
    def __init__(self, tol: float, gamma: float, n_states: int) -> None:
        self._small_change = tol * (1 - gamma) / gamma if 0 < gamma < 1 else tol
        self._checkpoint = _FIRST_CHECKPOINT
        # News of a reward may need a step for each state before the error moves at all.
        self._patience = 1000 + 2 * n_states
        self._reference: tuple[int, Estimate] | None = None

    def is_due(self, step: int, proposal: Proposal, change: float) -> bool:
        if proposal.stable is None:
            return change <= self._small_change or step >= self._checkpoint
        return proposal.stable or step >= max(self._checkpoint, self._patience)

    def note_failure(self, step: int, change: float, excess: float) -> None:
        """Expect the bound to shrink as the changes do."""
        self._checkpoint = max(_FIRST_CHECKPOINT, step + step // 2)
        shortfall = min(0.9, 1 / excess) if excess else 0
        self._small_change = change * shortfall if change else -1.0

    def is_hopeless(self, step: int, estimate: Estimate) -> bool:
        """Whether at their present rate the bounds would take all but for ever to be met."""
        if step < self._patience or not math.isfinite(estimate.excess):
            return False
        # The first bounds by state are judged more strictly than the one before them was.
        if self._reference is None or type(self._reference[1].bounds) is not type(estimate.bounds):
            self._reference = step, estimate
        then, before = self._reference
        if step < 2 * then:
            return False
        self._reference = step, estimate
        if not 0 < estimate.excess < before.excess:
            return True
        rate = math.log(before.excess / estimate.excess) / (step - then)
        return math.log(estimate.excess) > rate * _MOST_STEPS_AHEAD

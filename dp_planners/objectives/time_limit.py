"""What an environment pays within its time limit: a horizon that keeps only what changes."""

from functools import cached_property

from dp_planners.devices.cpu import Device
from dp_planners.numerics.proposal import Proposal
from dp_planners.objectives.base import Request, Result
from dp_planners.objectives.horizon import FiniteHorizon, Schedule, Step
from dp_planners.objectives.induction import Induction, is_steady
from dp_planners.operators.timetable import Timetable
from dp_planners.proofs.accuracy import Estimate

_STEPS_WORTH_SKIPPING = 50


class TimeLimit(FiniteHorizon):
    """It stops early if a step changes no value, and the rest would add too little rounding."""

    def __init__(self, request: Request, device: Device) -> None:
        super().__init__(request, device)
        self._proven, self._has_tried_to_skip = Estimate(), False

    @staticmethod
    def suits(request: Request) -> bool:
        return request.time_limit is not None

    def estimate(self, proposal: Proposal) -> Estimate:
        return self._proven

    def result(self, proposal: Proposal, estimate: Estimate, converged: bool) -> Result:
        return _Countdown(self.induction, estimate)

    def _stages_kept(self) -> int:
        return 1

    def _is_finished(self, change: float) -> bool:
        induction, accuracy = self.induction, self.request.accuracy
        errors, left = induction.stage(induction.steps).errors, self.length - induction.steps
        if not left:
            self._proven = accuracy.judge(errors, induction.scales(errors), exhausted=True)
            return True
        may_skip = change == 0 and left > _STEPS_WORTH_SKIPPING and not self._has_tried_to_skip
        if may_skip and is_steady(self.request, induction.steps):
            self._has_tried_to_skip = True
            skipping = accuracy.judge(induction.errors_at_the_start(), induction.scales(errors))
            self._proven = skipping if skipping.excess <= 1 else self._proven
        return self._proven.excess <= 1


class _Countdown(Step):
    """The first time step, and the policy's changes. Later values are worked out again if asked."""

    time_limit: int

    def __init__(self, induction: Induction, estimate: Estimate) -> None:
        now, later = (induction.stage(induction.steps - k) for k in (0, 1))
        if induction.steps < induction.length and not isinstance(estimate.bounds, float):
            later = later._replace(errors=estimate.bounds)
        super().__init__(induction.request, 0, now.copy(), later.copy())
        self._whole, self._steps = induction.request, induction.steps
        self.time_limit, self._changes = induction.length, induction.changes

    def timetable(self) -> Timetable | None:
        return Timetable.of(self.time_limit, self._changes) if self._changes[1:] else None

    def at(self, t: int) -> Result:
        skipped = self.time_limit - self._steps
        return self if t <= skipped else self._schedule.at(t - skipped)

    @cached_property
    def _schedule(self) -> Schedule:
        induction = Induction(self._whole, Device(), self.time_limit, self._steps)
        for _ in range(self._steps):
            induction.advance()
        return Schedule(induction)

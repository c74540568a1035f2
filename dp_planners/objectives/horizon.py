"""The expected return of a fixed number of steps, by backward induction."""

from collections.abc import Callable, Iterator
from functools import cached_property

import numpy as np

from dp_envs.support import memory
from dp_envs.support.arrays import Array, Flags, Floats, Ints
from dp_planners.devices.cpu import Device
from dp_planners.numerics.proposal import Proposal
from dp_planners.objectives.base import Objective, Request, Result, require_plain_sweeps
from dp_planners.objectives.induction import Induction, at_time
from dp_planners.operators.stage import Stage, shortfalls
from dp_planners.operators.timetable import written_out
from dp_planners.planners.auto import Auto
from dp_planners.planners.base import Planner
from dp_planners.planners.policy_evaluation import PolicyEvaluation
from dp_planners.planners.value_iteration import ValueIteration
from dp_planners.proofs.accuracy import Estimate

MAX_VALUES = 1_000_000_000
METHOD = "backward induction"


class FiniteHorizon(Objective):
    """Step k of a run solves the last k steps, so only the last step has a finite bound."""

    length: int

    def __init__(self, request: Request, device: Device) -> None:
        super().__init__(request, device)
        self.length, policy = request.horizon or request.time_limit or 0, request.policy
        if policy is not None and policy.ndim > 1 and len(policy) < self.length:
            raise ValueError(f"the policy has {len(policy)} steps, but horizon={self.length}")
        self.induction = Induction(request, device, self.length, self._stages_kept())

    @staticmethod
    def suits(request: Request) -> bool:
        return request.horizon is not None

    def steps(self, planner: Planner, values: Floats) -> Iterator[Proposal]:
        if not isinstance(planner, Auto | ValueIteration | PolicyEvaluation):
            raise ValueError(
                f"{type(planner).__name__} cannot plan for a horizon, which is solved by backward "
                "induction: use auto or value_iteration"
            )
        require_plain_sweeps(planner, "a horizon")
        return self._backwards()

    def estimate(self, proposal: Proposal) -> Estimate:
        if self.induction.steps < self.length:
            return Estimate()
        errors = self.induction.errors[:-1]
        worst = errors.max(axis=0)
        judged = self.request.accuracy.judge(worst, self.induction.scales(worst), exhausted=True)
        return judged._replace(bounds=errors)

    def result(self, proposal: Proposal, estimate: Estimate, converged: bool) -> Result:
        return Schedule(self.induction)

    def _stages_kept(self) -> int:
        if self.length > (most := MAX_VALUES // max(self.bellman.n_states, 100)):
            raise ValueError(
                f"horizon={self.length:,} is too long: the limit for this model is "
                f"{most:,} steps. Leave it out for an endless one"
            )
        return self.length

    def _backwards(self) -> Iterator[Proposal]:
        induction, finished = self.induction, False
        while not finished:
            change = induction.advance()
            finished = self._is_finished(change)
            values = induction.stage(induction.steps).values
            yield Proposal(values, 1, None, change, finished, METHOD)

    def _is_finished(self, change: float) -> bool:
        return self.induction.steps == self.length


class Step(Result):
    """One time step of a plan: the stage of that step, and the `later` one that it reads."""

    def __init__(self, request: Request, t: int, now: Stage, later: Stage) -> None:
        super().__init__(at_time(request, t))
        self._now, self._later, self.errors = now, later, now.errors

    def values(self) -> Floats:
        return self._now.values.copy()

    def next_values(self) -> Floats:
        return self._later.values.copy()

    def q_values(self) -> Floats:
        return self.bellman.q_values(self._later.values)

    def best_pairs(self) -> Ints:
        return self._now.pairs

    def optimal(self) -> Flags:
        possible = ~(shortfalls(self.bellman, self._later.values, self._later.errors) > 0)
        if self.given is None:
            possible[self._now.pairs] = True
        return possible

    def greedy(self) -> Flags:
        """All the error is rounding, so what it cannot rule out is a tie."""
        return self.optimal()


class Schedule(Result):
    """Every time step that an induction has solved and kept."""

    horizon: int

    def __init__(self, induction: Induction) -> None:
        super().__init__(induction.request)
        self.horizon, self._first = induction.steps, induction.length - induction.steps
        rows = slice(-1 - self.horizon, None)
        self._values, self._errors = induction.values[rows], induction.errors[rows]
        self._changes, self._n_changes = induction.changes, len(induction.changes)

    def at(self, t: int) -> Step:
        now, later = (Stage(self._values[k], self._errors[k], self._chosen[t]) for k in (t, t + 1))
        return Step(self.request, self._first + t, now, later)

    def values(self) -> Floats:
        memory.require(self._values.nbytes, "the values of every time step")
        return self._values[:-1].copy()

    def next_values(self) -> Floats:
        return self._values[1:].copy()

    def q_values(self) -> Floats:
        return self._each_step(Step.q_values)

    def chosen_pairs(self) -> Ints:
        return self._chosen if self.given is None else self._each_step(Step.chosen_pairs)

    def best_pairs(self) -> Ints:
        return self._chosen

    def weights(self) -> Floats:
        return self._each_step(Step.weights)

    def greedy(self) -> Flags:
        return self._each_step(Step.greedy)

    def optimal(self) -> Flags:
        return self._each_step(Step.optimal)

    @cached_property
    def _chosen(self) -> Ints:
        # The solution makes 64-bit actions of these.
        memory.require(2 * self._values.nbytes, "the policy of every time step")
        return written_out(self.horizon, self._changes[: self._n_changes])

    def _each_step(self, part: Callable[[Step], Array]) -> Array:
        first = part(self.at(0))
        memory.require(2 * self.horizon * first.nbytes, "this array, for every time step,")
        rows = np.empty((self.horizon, len(first)), first.dtype)
        for t in range(self.horizon):
            rows[t] = part(self.at(t))
        return rows  # type: ignore[return-value]

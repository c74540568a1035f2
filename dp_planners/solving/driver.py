"""Runs a planner: takes its proposals, bounds their error, and decides when to stop."""

import math
import re
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass, field

import numpy as np

from dp_envs import MDP
from dp_envs.support.arrays import ROUNDOFF, Floats
from dp_planners.errors import NotConvergedError
from dp_planners.numerics.proposal import Proposal
from dp_planners.objectives.base import Objective
from dp_planners.planners.base import Planner
from dp_planners.proofs.bounds import Estimate
from dp_planners.solving.progress import ProgressBar
from dp_planners.solving.solution import Solution
from dp_planners.solving.stopping import Schedule

DEFAULT_TOL = 1e-6
_RELAXED_SHARE = 1e-9


@dataclass(eq=False)
class Run:
    mdp: MDP
    objective: Objective
    planner: Planner
    start: Floats
    may_relax: bool
    max_iterations: int | None
    _iterations: int = 0
    _sweeps: int = 0
    _methods: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        device = self.objective.device
        self._last = Proposal(device.own(self.start), 0, None, math.inf)
        self._steps = iter(self.objective.steps(self.planner, device.own(self.start)))

    def solutions(self, *, every_step: bool) -> Iterator[Solution]:
        objective, planner = self.objective, self.planner
        tol, bellman = objective.request.tol, objective.bellman
        own_rule = planner.theta is not None or planner.approximate
        schedule = Schedule(tol, bellman.gamma, bellman.n_states)
        goal = planner.theta or tol * max(1 - bellman.gamma, 1e-4)
        bar = ProgressBar(goal, objective.length, enabled=not every_step)
        with closing(bar), closing(objective.device):
            estimate = None
            while self._advance():
                proposal, step, change = self._last, self._iterations, self._change
                bar.update(step, self._sweeps, change, self._methods[-1])
                if step == self.max_iterations or self._meets_own_rule(proposal):
                    yield self._final(self._estimate(), must_converge=False)
                    return
                due = schedule.is_due(step, proposal, change)
                estimate = self._estimate() if due or every_step else None
                if due and estimate is not None:
                    if self._is_over(proposal, estimate, schedule):
                        yield self._final(estimate, must_converge=not own_rule)
                        return
                    schedule.note_failure(step, change, estimate.bound)
                if every_step and estimate is not None:
                    yield self._solution(estimate, converged=False)
            yield self._final(estimate or self._estimate(), must_converge=not own_rule)

    @property
    def _change(self) -> float:
        assert self._last.largest_change is not None
        return self._last.largest_change

    def _advance(self) -> bool:
        try:
            with np.errstate(over="ignore", invalid="ignore"):
                step = next(self._steps, None)
                if step is None:
                    return False
                proposal = self._completed(step if isinstance(step, Proposal) else Proposal(step))
        except NotConvergedError as error:
            error.solution = error.solution or self._solution(self._estimate(), converged=False)
            raise
        self._last = proposal
        self._iterations += 1
        self._sweeps += proposal.sweeps
        method = proposal.method or (self._methods[-1] if self._methods else self._planner_name)
        if method not in self._methods[-1:]:
            self._methods.append(method)
        return True

    def _completed(self, proposal: Proposal) -> Proposal:
        """The proposal with its largest change, once it is known to be sound."""
        if np.shape(proposal.values) != self.start.shape:
            raise ValueError(
                f"the planner {type(self.planner).__name__} must propose values of shape "
                f"{self.start.shape}, not {np.shape(proposal.values)}"
            )
        change = proposal.largest_change
        if change is None:
            values = self.objective.device.own(proposal.values)
            change = self.objective.device.largest_magnitude(values - self._last.values)
            proposal = proposal._replace(values=values, largest_change=change)
        if not math.isfinite(change):
            raise _diverged(self.planner)
        return proposal

    def _meets_own_rule(self, proposal: Proposal) -> bool:
        theta = self.planner.theta
        if proposal.stable is None:
            return theta is not None and self._change < theta
        return proposal.stable and (theta is not None or self.planner.approximate)

    def _is_over(self, proposal: Proposal, estimate: Estimate, schedule: Schedule) -> bool:
        """Whether the run has reached `tol`, or has come as near as it will."""
        if self.planner.approximate and proposal.stable is not None:
            return False
        if schedule.is_hopeless(self._iterations, estimate.bound):
            return True
        if self.planner.theta is not None or self.planner.approximate:
            return False
        if estimate.bound <= self.objective.request.tol:
            return True
        if proposal.stable is None:
            return estimate.exhausted
        size = self.objective.size(proposal)
        return 16 * ROUNDOFF * size > self.objective.request.tol and self._is_relaxed_enough(
            estimate
        )

    def _is_relaxed_enough(self, estimate: Estimate) -> bool:
        return self.may_relax and estimate.bound <= _RELAXED_SHARE * self.objective.size(self._last)

    def _estimate(self) -> Estimate:
        # The planner may go on to change its arrays, and a solution must not follow.
        q = self._last.q_values
        values = self.objective.device.own(self._last.values)
        self._last = self._last._replace(values=values, q_values=None if q is None else np.array(q))
        if not math.isfinite(self.objective.device.largest_magnitude(values)):
            return Estimate(math.inf, exhausted=True)
        with np.errstate(over="ignore", invalid="ignore"):
            estimate = self.objective.estimate(self._last)
        return estimate if estimate.bound >= 0 else Estimate(math.inf, exhausted=True)

    def _final(self, estimate: Estimate, *, must_converge: bool) -> Solution:
        converged = estimate.bound <= self.objective.request.tol or (
            (must_converge or estimate.exhausted) and self._is_relaxed_enough(estimate)
        )
        solution = self._solution(estimate, converged)
        if converged or not must_converge:
            return solution
        if estimate.exhausted or self._last.stable:
            advice = "Rounding in 64-bit floats allows no better: raise tol, or lower gamma"
        else:
            advice = "The planner made too little progress: try 'auto', or raise tol"
        raise NotConvergedError(
            f"after {self._iterations:,} iterations the error bound is {estimate.bound:.3g}, and "
            f"tol is {self.objective.request.tol:g}. {advice}",
            solution,
        )

    def _solution(self, estimate: Estimate, converged: bool) -> Solution:
        objective = self.objective
        fetched = self._last._replace(values=objective.device.fetch(self._last.values))
        method = ", then ".join(self._methods) or self._planner_name
        return Solution(
            mdp=self.mdp,
            gamma=objective.bellman.gamma,
            error_bound=float(estimate.bound),
            converged=bool(converged),
            largest_change=float(self._change),
            iterations=self._iterations,
            sweeps=self._sweeps,
            method=method + objective.device.whereabouts,
            evaluated=objective.request.evaluates,
            _result=objective.result(fetched, estimate, converged),
        )

    @property
    def _planner_name(self) -> str:
        return re.sub(r"(?<=[a-z])(?=[A-Z])", " ", type(self.planner).__name__).lower()


def _diverged(planner: Planner) -> NotConvergedError:
    return NotConvergedError(
        f"the values of {type(planner).__name__} are no longer finite: it has diverged, "
        "or the rewards are too large for 64-bit floats"
    )

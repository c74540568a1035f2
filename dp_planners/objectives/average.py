"""The average reward per step. Planners propose biases, and the bounds are on the gains.

Most models have one gain, and a bias can show that by itself. The graph is analysed only where
it is small, or where the bias fails to.
"""

from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property

import numpy as np

from dp_envs.support.arrays import ROUNDOFF, Floats
from dp_planners.analysis.recurrence import MOST_CELLS_TO_ANALYSE, restricted
from dp_planners.devices.cpu import Device
from dp_planners.errors import NotConvergedError
from dp_planners.numerics import tuning
from dp_planners.numerics.average import (
    GainSearch,
    is_small,
    relative_sweeps,
    relative_value_iteration,
)
from dp_planners.numerics.proposal import Proposal
from dp_planners.objectives.average_result import GreedyGains, PlannedGains
from dp_planners.objectives.base import Objective, Request, Result, require_plain_sweeps
from dp_planners.objectives.multichain import Multichain
from dp_planners.operators.bellman import can_be_listed, reward_sizes
from dp_planners.operators.pairs import Policy
from dp_planners.planners.auto import Auto
from dp_planners.planners.base import Planner, Task, proposals
from dp_planners.planners.policy_evaluation import PolicyEvaluation
from dp_planners.planners.policy_iteration import PolicyIteration
from dp_planners.planners.value_iteration import ValueIteration
from dp_planners.proofs.accuracy import RELAXED_SHARE, Estimate
from dp_planners.proofs.gains import Gains, one_gain

_SHARE_FOR_ROUNDING = 1e-12


class AverageReward(Objective):
    beyond_backups = "criterion='average'"

    def __init__(self, request: Request, device: Device) -> None:
        super().__init__(request, device)
        if (exits := self.bellman.exits) is not None:
            raise ValueError(
                "criterion='average' is for tasks that never end, but state "
                f"{self.bellman.states[exits.argmax()]} can end an episode. For the total reward, "
                "use gamma=1"
            )
        self.target = self._target(self.bellman, request.policy)
        self._listed = can_be_listed(self.target, MOST_CELLS_TO_ANALYSE)
        self._analyses = self._is_small = is_small(self.target)
        self._has_searched = self._has_finished = False
        self._gap = np.inf
        self._refined: Gains | None = None

    @staticmethod
    def suits(request: Request) -> bool:
        return request.criterion == "average"

    def steps(self, planner: Planner, values: Floats) -> Iterator[Proposal | Floats]:
        target, policy, accuracy = self.target, self.request.policy, self.request.accuracy
        if own_steps := getattr(planner, "average_steps", None):
            task = Task(self.bellman, values, accuracy.tol, target, policy, accuracy.precision(1.0))
            return proposals(planner, own_steps(task))
        require_plain_sweeps(planner, self.beyond_backups)
        match planner:
            case Auto() if self._is_small:
                return self._policy_iteration(values)
            case Auto():
                return relative_sweeps(target, values, lambda size: float(accuracy.allowed(size)))
            case ValueIteration() | PolicyEvaluation():
                return relative_value_iteration(target, values)
            case PolicyIteration() if policy is not None:
                return self._policy_iteration(values, policy)
        raise ValueError(
            f"{type(planner).__name__} cannot plan for criterion='average': "
            "use auto, value_iteration or policy_iteration"
        )

    def sequel(
        self, planner: Planner, proposal: Proposal, estimate: Estimate
    ) -> Iterator[Proposal] | None:
        if hasattr(planner, "average_steps"):
            # Rounding is made up for, but a plugin's own failure is not hidden.
            nearly = estimate.exhausted or estimate.bound <= self.request.accuracy.tol
            self._has_finished |= planner.approximate or planner.theta is not None or not nearly
        if self._has_finished:
            return None
        self._has_finished = True
        return self._finish(proposal.values)

    def estimate(self, proposal: Proposal) -> Estimate:
        bias = proposal.values
        self._gains, self._has_plan = one_gain(self.target, bias), False
        estimate = self._judged(self._gains)
        if estimate.excess > 1:
            self._analyses |= self._listed and estimate.bound > 0.99 * self._gap
            self._gap = estimate.bound
        if not self._analyses or (estimate.excess <= 1 and not self._is_small):
            return estimate
        multichain = self._multichain
        self._gains = multichain.by_state(self._refined or multichain.proof(bias).gains, bias)
        self._has_plan, estimate = True, self._judged(self._gains)
        if (estimate.excess <= 1 or estimate.passable) and not self.target.pairs.is_chain:
            with suppress(NotConvergedError):
                better = multichain.with_best_bias(self._gains, bias)
                if (other := self._judged(better)).excess <= 1 or (
                    estimate.excess > 1 and other.passable
                ):
                    self._gains, estimate = better, other
        return estimate

    def result(self, proposal: Proposal, estimate: Estimate, converged: bool) -> Result:
        gains, bias = self._gains.centres, proposal.values
        if self._has_plan and converged:
            return PlannedGains(self.request, gains, estimate.bounds, bias, self._gains.plan)
        return GreedyGains(self.request, gains, estimate.bounds, bias)

    @cached_property
    def _multichain(self) -> Multichain:
        return Multichain(self.target, self.request, self.device)

    def _policy_iteration(self, bias: Floats, policy: Policy | None = None) -> Iterator[Proposal]:
        """Within the end components. A given `policy` asks for the textbook's steps from there."""
        self._has_searched, self._analyses = True, self._listed
        components = self._multichain.components if self._listed else None
        whole = np.ones(self.target.n_pairs, bool)
        model, states, origin = components.part if components else restricted(self.target, whole)
        first: Policy
        if policy is None:
            first, lookahead = model.backup(bias[states]).pairs, tuning.LOOKAHEAD
        else:
            first, lookahead = self.target.pairs.as_weights(policy)[origin], 1
        method = "a linear solve" if self.target.pairs.is_chain else "policy iteration"
        for found in GainSearch(model, components, first, lookahead).biases(bias[states]):
            bias = np.zeros_like(bias)
            bias[states] = found
            yield Proposal(bias, stable=False, method=method)

    def _finish(self, bias: Floats) -> Iterator[Proposal]:
        if not self._has_searched:
            for proposal in self._policy_iteration(bias):
                bias = proposal.values
                yield proposal
            yield Proposal(bias, 0, stable=True)
        if self._listed:
            proof, states = self._multichain.proof(bias), self._multichain.components.part.states
            for _ in range(tuning.GAIN_REFINEMENTS):
                bias = bias.copy()
                bias[states] += proof.refine()
                self._refined = proof.gains
                yield Proposal(bias, stable=True, method="iterative refinement")
        elif not (gains := one_gain(self.target, bias)).exhausted:
            raise NotConvergedError(
                f"the gain is only known to lie from {gains.lower[0]:.6g} to {gains.upper[0]:.6g}. "
                "It may depend on the start, as in a multichain model. Finding that out needs the "
                f"joint table, of {self.target.n_pairs * self.target.n_states:,} entries, and the "
                f"limit is {MOST_CELLS_TO_ANALYSE:,}. Give the model as a sparse table, or use a "
                "gamma below 1"
            )

    def _judged(self, gains: Gains) -> Estimate:
        accuracy, centres = self.request.accuracy, gains.centres
        bounds = np.maximum(gains.upper - centres, centres - gains.lower) * (1 + 4 * ROUNDOFF)
        estimate = accuracy.judge(bounds, gains.scales, gains.exhausted)
        if estimate.passable or not (accuracy.relative and gains.exhausted):
            return estimate
        # A plan that is paid nothing has no scale, yet it may tie with one that is paid much.
        # Without the graph, no scale is known where gains and losses cancel.
        rounding = _SHARE_FOR_ROUNDING * reward_sizes(self.target).max()
        unknown = 0.0 if self._listed else min(rounding, accuracy.tol)
        floor = np.where(gains.scales == 0, rounding, unknown)
        floor = np.maximum(floor, RELAXED_SHARE * gains.scales)
        passable = np.all(bounds <= np.maximum(accuracy.allowed(gains.scales), floor))
        return estimate._replace(passable=bool(passable))

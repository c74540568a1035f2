"""From the gain of each end component to the gain of each state.

Every run ends up in one component for good. So the best gain is a total reward: that of the
quotient in which each component is one state, where stopping pays the component's gain.
"""

import math
from collections import deque
from collections.abc import Iterable
from functools import cached_property
from typing import cast

import numpy as np

from dp_envs.support.arrays import Floats, Ints
from dp_planners.analysis.quotient import ENDED, Quotient, quotient
from dp_planners.analysis.recurrence import EndComponents, keeping_gain, restricted
from dp_planners.devices.cpu import Device
from dp_planners.numerics import tuning
from dp_planners.numerics.average import BiasSearch, tied_pairs, typical
from dp_planners.numerics.linear import ChainSolver
from dp_planners.numerics.long_run import LongRun
from dp_planners.numerics.proposal import Proposal
from dp_planners.objectives.base import Request
from dp_planners.objectives.total import TotalReward
from dp_planners.operators.bellman import Bellman
from dp_planners.planners.auto import Auto
from dp_planners.proofs.gains import ComponentProof, Gains

_SHARE_OF_TOL = 1 / 8


class Multichain:
    """A model that never ends, taken apart into its end components."""

    def __init__(self, bellman: Bellman, request: Request, device: Device) -> None:
        self.bellman, self._request, self._device = bellman, request, device
        self.components = EndComponents(bellman)

    def proof(self, bias: Floats) -> ComponentProof:
        return ComponentProof(self.components, bias[self.components.part.states])

    def by_state(self, staying: Gains, bias: Floats) -> Gains:
        """The gains of all states, given those of `staying` in each component."""
        (_, states, origin), numbers = self.components.part, self.components.groups.numbers
        plan = self.bellman.backup(bias).pairs.astype(np.int64)
        plan[states] = origin[staying.plan]
        if self.components.inside.all():
            lower, upper, scales = (each[numbers] for each in staying[:3])
            return Gains(lower, upper, scales, plan, staying.exhausted)
        low, high, scale = staying.lower.min(), staying.upper.max(), staying.scales.min()
        if len(staying.lower) == 1 or high - low <= self._request.accuracy.allowed(scale):
            lower, upper, scales = np.outer((low, high, scale), np.ones(len(plan)))
            return Gains(lower, upper, scales, plan, staying.exhausted)

        values, bounds, _ = self._total(self._stopping_for(staying.upper))
        upper = np.minimum(np.nextafter(values + bounds, np.inf), high)
        values, bounds, route = self._total(self._stopping_for(staying.lower))
        lower = np.maximum(np.nextafter(values - 2 * bounds, -np.inf), low)
        scales = self._total(self._stopping_for(staying.scales).following(route))[0]
        return Gains(lower, upper, scales, self._following(route, plan), staying.exhausted)

    def with_best_bias(self, gains: Gains, guess: Floats) -> Gains:
        """Among the pairs that keep the gain, a plan that also does best on the way."""
        long_run = LongRun(self.bellman.following(gains.plan), ChainSolver())
        several = self.components.groups.count > 1
        earned = long_run.means(self.bellman.rewards[gains.plan]) if several else gains.lower
        kept = keeping_gain(self.bellman, earned)
        kept[gains.plan] = True
        model, _, origin = restricted(self.bellman, kept)
        plan, bias = _searched(model, origin.searchsorted(gains.plan), guess)
        # Which of tied pairs the search came to depends on rounding, so settle that by rule.
        tied, first = tied_pairs(model, model.q_values(bias), typical(bias)), self._request.policy
        if first is not None:
            own = tied & (self.bellman.pairs.as_weights(first)[origin] > 0)
            tied = np.where(model.pairs.spread(model.pairs.any_of(own)), own, tied)
        if not np.array_equal(plan, by_rule := model.pairs.first_of(tied)):
            plan, bias = _searched(model, by_rule, bias)
        if np.array_equal(plan := origin[plan], gains.plan):
            return gains
        # What seemed to keep the gain may not, so the new plan needs a proof of its own.
        chain = Multichain(self.bellman.following(plan), self._request, self._device)
        proof = chain.proof(bias)
        gaps = proof.gains.upper - proof.gains.lower
        if (gaps > _SHARE_OF_TOL * self._request.accuracy.allowed(proof.gains.scales)).any():
            proof.refine()
        proven = chain.by_state(proof.gains, bias)
        return gains._replace(lower=proven.lower, scales=proven.scales, plan=plan)

    @cached_property
    def _quotient(self) -> Quotient:
        states, groups = self.components.part.states, self.components.groups
        heads = np.arange(self.bellman.n_states)
        heads[states] = self._heads[groups.numbers]
        may_stop = np.isin(np.arange(len(heads)), self._heads)
        return quotient(self.bellman, heads, ~self.components.inside, may_stop)

    @property
    def _heads(self) -> Ints:
        return self.components.part.states[self.components.groups.firsts]

    def _stopping_for(self, payments: Floats) -> Bellman:
        merged, origin = self._quotient
        by_state = np.zeros(merged.n_states)
        by_state[self._heads] = payments
        return merged.with_rewards(np.where(origin == ENDED, merged.pairs.spread(by_state), 0.0))

    def _total(self, bellman: Bellman) -> tuple[Floats, Floats | float, Ints]:
        """The values, their bounds, and a policy that earns them to within twice those."""
        accuracy = self._request.accuracy._replace(tol=_SHARE_OF_TOL * self._request.accuracy.tol)
        request = Request(bellman, accuracy, "return", None, None, False, 0.0, False)
        objective, planner = TotalReward(request, self._device), Auto()
        steps: Iterable[Proposal | Floats] | None
        steps = objective.steps(planner, np.zeros(bellman.n_states))
        while steps is not None:
            for step in cast(Iterable[Proposal], steps):
                if step.stable and (estimate := objective.estimate(step)).excess <= 1:
                    break
            else:
                estimate = objective.estimate(step)
            steps = None if estimate.excess <= 1 else objective.sequel(planner, step, estimate)
        result = objective.result(step, estimate, math.isfinite(estimate.bound))
        return result.values(), estimate.bounds, result.best_pairs()

    def _following(self, route: Ints, staying: Ints) -> Ints:
        """The plan for a policy of the quotient. A component that it leaves heads for the exit."""
        (_, states, origin), groups = self.components.part, self.components.groups
        moves = self._quotient.origin[route]
        plan, leaving = staying.copy(), (moves[self._heads] != ENDED)[groups.numbers]
        moves = moves[moves != ENDED]
        if leaving.any():
            exits = np.isin(states, self.bellman.states[moves])
            plan[states[leaving]] = origin[self.components.graph.towards(exits)[leaving]]
        plan[self.bellman.states[moves]] = moves
        return plan


def _searched(model: Bellman, plan: Ints, guess: Floats) -> tuple[Ints, Floats]:
    search = BiasSearch(model, plan, tuning.LOOKAHEAD)
    last = deque(search.biases(guess), maxlen=1)
    return search.policy, last[0] if last else guess

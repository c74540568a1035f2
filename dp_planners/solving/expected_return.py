"""The expected return over an endless future: discounted, or at gamma 1 the total."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from dp_envs import MDP
from dp_envs.support.arrays import Flags, Floats, Ints, largest_magnitude
from dp_planners.bellman.bounds import Certifier, Estimate
from dp_planners.bellman.choice import exploring, ties
from dp_planners.bellman.device import Device
from dp_planners.bellman.graph import Graph
from dp_planners.bellman.operator import Bellman
from dp_planners.bellman.rewiring import ENDED, ended_in
from dp_planners.bellman.total_reward import Reduction, original_policy, reduced
from dp_planners.planners.auto.stages import settle
from dp_planners.planners.base import Goal, Planner, Proposal, Task
from dp_planners.solving.criterion import Criterion, likeliest_pairs, not_ruled_out, target_of
from dp_planners.solving.solution import Details


class ExpectedReturn(Criterion):
    def __init__(self, mdp: MDP, bellman: Bellman, goal: Goal, tol: float, device: Device) -> None:
        super().__init__(mdp, bellman, goal, tol, device)
        self.policy = self.stationary_policy()
        self._planned, self._planned_policy = bellman, self.policy
        self._target = target_of(bellman, goal, self.policy)
        self.reduction = _reduced(bellman, self._target) if bellman.gamma == 1 else None
        if self.reduction and self.reduction.bellman is not bellman:
            self._planned = self.reduction.bellman
            if self.policy is not None:
                self._planned_policy = _carried_over(self.policy, bellman, self.reduction)
            self._target = target_of(self._planned, goal, self._planned_policy)
        self.certifier = Certifier(self._target, tol, settle, device)

    def steps(self, planner: Planner, values: Floats) -> Iterator[Proposal | Floats]:
        planned, target = map(self.device.place, (self._planned, self._target))
        return planner.steps(Task(planned, values, self.tol, target, self._planned_policy))

    def estimate(self, proposal: Proposal) -> Estimate:
        estimate = self.certifier.estimate(proposal.values)
        if proposal.q_values is None:
            return estimate
        # A planner's own Q table lags behind its values, and the bound covers it too.
        bellman = self._planned
        q = bellman.q_values(proposal.values)
        size = largest_magnitude(proposal.values)
        rounding = bellman.rounding(size, size)
        lag = largest_magnitude(proposal.q_values - q) + rounding
        q_bound = (bellman.gamma and bellman.gamma * estimate.bound) + lag
        exhausted = estimate.exhausted and q_bound <= 4 * max(estimate.bound, rounding)
        return estimate._replace(bound=max(estimate.bound, q_bound), exhausted=exhausted)

    def details(self, proposal: Proposal, estimate: Estimate, converged: bool) -> Details:
        return _Details(self, proposal.values, proposal.q_values, estimate, converged)


def _reduced(bellman: Bellman, target: Bellman) -> Reduction:
    reduction = reduced(target)
    if target is bellman:
        return reduction
    # Where chance picks the action, no free loop can be left: its states are worth 0.
    over = target.any_of(reduction.free) | reduction.doomed
    planned, origin = bellman, np.arange(bellman.n_pairs)
    if over.any():
        safe = ~Graph(bellman).leads_into(reduction.doomed)
        planned, origin = ended_in(bellman, over, safe)  # type: ignore[assignment]
    heads = np.where(over, ENDED, np.arange(bellman.n_states))
    return reduction._replace(bellman=planned, origin=origin, heads=heads)


def _carried_over(policy: Any, original: Bellman, reduction: Reduction) -> Floats:
    bellman, origin = reduction.bellman, reduction.origin
    weights = np.where(origin == ENDED, 0.0, original.as_weights(policy)[origin])
    return bellman.shared_among(np.where(bellman.spread(bellman.any_of(weights > 0)), weights, 1))


@dataclass(frozen=True, eq=False)
class _Details(Details):
    criterion: ExpectedReturn
    finite_values: Floats
    q_table: Floats | None
    estimate: Estimate
    converged: bool

    @property
    def deterministic(self) -> bool:  # type: ignore[override]
        return self.criterion.is_deterministic

    def values(self) -> Floats:
        reduction = self.criterion.reduction
        return np.where(reduction.doomed if reduction else False, -np.inf, self.finite_values)

    def q_values(self) -> Floats:
        reduction = self.criterion.reduction
        if self.q_table is None:
            return self._lookahead
        if reduction is None:
            return self.q_table
        q, real = self._lookahead.copy(), reduction.origin != ENDED
        q[reduction.origin[real]] = self.q_table[real]
        return q

    def chosen_pairs(self) -> Ints:
        criterion = self.criterion
        bellman, reduction = criterion.bellman, criterion.reduction
        if criterion.goal.policy is not None:
            return likeliest_pairs(bellman, criterion.policy)
        planned = reduction.bellman if reduction else bellman
        if self.converged:
            good = criterion.certifier.good_pairs(self.finite_values, self.estimate)
        else:
            q = planned.q_values(self.finite_values) if self.q_table is None else self.q_table
            good = ties(planned, q)
        if reduction is None:
            return bellman.first_of(good)
        return original_policy(bellman, reduction, good, settle)

    def greedy(self) -> Flags:
        return ties(self.criterion.bellman, self.q_values()) & self._not_far_off()

    def optimal(self) -> Flags:
        bellman = self.criterion.bellman
        return not_ruled_out(bellman, self._lookahead, self.finite_values, self.estimate.bound)

    def weights(self) -> Floats:
        bellman, goal = self.criterion.bellman, self.criterion.goal
        if goal.policy is not None:
            return self.criterion.policy
        chosen = bellman.as_weights(self.chosen_pairs()) > 0
        if goal.share_ties:
            tied = self.greedy()
            if reduction := self.criterion.reduction:
                # Sharing in a free loop would be a random walk to its exit.
                tied &= ~bellman.spread(bellman.any_of(reduction.free))
            chosen |= tied
        return exploring(bellman, bellman.shared_among(chosen), goal.epsilon)

    def _not_far_off(self) -> Flags | bool:
        return self.optimal() if self.q_table is None else True

    @cached_property
    def _lookahead(self) -> Floats:
        bellman, reduction = self.criterion.bellman, self.criterion.reduction
        q = bellman.q_values(self.finite_values)
        if reduction and reduction.doomed.any():
            q[Graph(bellman).leads_into(reduction.doomed)] = -np.inf
        return q

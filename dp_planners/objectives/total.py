"""The expected total reward, at gamma 1. Planning and proving are done on a reduced model."""

from functools import cached_property

import numpy as np

from dp_envs.support.arrays import Flags, Floats, Ints
from dp_planners.analysis.graph import Graph
from dp_planners.analysis.quotient import ENDED, ended_in
from dp_planners.numerics.proposal import Proposal
from dp_planners.numerics.shortest_path import Reduction, original_policy, reduced
from dp_planners.objectives.base import Request, Result
from dp_planners.objectives.discounted import DiscountedReturn, Return
from dp_planners.operators.bellman import Bellman
from dp_planners.operators.pairs import Policy
from dp_planners.proofs.accuracy import Estimate


class TotalReward(DiscountedReturn):
    @staticmethod
    def suits(request: Request) -> bool:
        return request.bellman.gamma == 1

    def result(self, proposal: Proposal, estimate: Estimate, converged: bool) -> Result:
        total = _Total(self, proposal, estimate, converged)
        total.reduction = self._reduction
        return total

    def _posed(self) -> tuple[Bellman, Policy | None, Bellman]:
        bellman, policy, target = super()._posed()
        self._reduction = _reduced(bellman, target)
        planned, origin = self._reduction[:2]
        if planned is bellman:
            return bellman, policy, target
        if policy is not None:
            weights = np.where(origin == ENDED, 0.0, bellman.pairs.as_weights(policy)[origin])
            survives = planned.pairs.spread(planned.pairs.any_of(weights > 0))
            policy = planned.pairs.shared_among(np.where(survives, weights, 1))
        return planned, policy, self._target(planned, policy)


def _reduced(bellman: Bellman, target: Bellman) -> Reduction:
    reduction = reduced(target)
    if target is bellman:
        return reduction
    # Where chance picks the action, no free end component can be left: its states are worth 0.
    over = target.pairs.any_of(reduction.free) | reduction.doomed
    planned, origin = bellman, np.arange(bellman.n_pairs)
    if over.any():
        safe = ~Graph(bellman).leads_into(reduction.doomed)
        planned, origin = ended_in(bellman, over, safe)  # type: ignore[assignment]
    heads = np.where(over, ENDED, np.arange(bellman.n_states))
    return reduction._replace(bellman=planned, origin=origin, heads=heads)


class _Total(Return):
    reduction: Reduction

    def values(self) -> Floats:
        return np.where(self.reduction.doomed, -np.inf, self._values)

    def q_values(self) -> Floats:
        q, origin = self._lookahead.copy(), self.reduction.origin
        if self._q_table is not None:
            q[origin[origin != ENDED]] = self._q_table[origin != ENDED]
        return q

    def best_pairs(self) -> Ints:
        return original_policy(self.bellman, self.reduction, self._good_pairs())

    def _worth_sharing(self) -> Flags:
        """Sharing in a free end component would be a random walk to its exit."""
        return self.greedy() & ~self.pairs.spread(self.pairs.any_of(self.reduction.free))

    @cached_property
    def _lookahead(self) -> Floats:
        q = self.bellman.q_values(self._values)
        if self.reduction.doomed.any():
            q[Graph(self.bellman).leads_into(self.reduction.doomed)] = -np.inf
        return q

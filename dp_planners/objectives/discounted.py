"""The expected discounted return over an endless future."""

from collections.abc import Iterator
from functools import cached_property
from typing import cast

from dp_envs.support.arrays import Flags, Floats, Ints
from dp_planners.devices.cpu import Device
from dp_planners.numerics.proposal import Proposal
from dp_planners.objectives.base import Objective, Request, Result, not_ruled_out
from dp_planners.operators.bellman import Bellman
from dp_planners.operators.choice import ties
from dp_planners.operators.operator import rounding
from dp_planners.operators.pairs import Policy
from dp_planners.operators.vectors import largest_magnitude
from dp_planners.planners.base import Planner, Task
from dp_planners.proofs.accuracy import Estimate
from dp_planners.proofs.bounds import Certifier, Proof


class DiscountedReturn(Objective):
    def __init__(self, request: Request, device: Device) -> None:
        super().__init__(request, device)
        self.planned, self.policy, self.target = self._posed()
        self.certifier = Certifier(self.target, request.accuracy.tol, device)

    @staticmethod
    def suits(request: Request) -> bool:
        return request.bellman.gamma < 1

    def steps(self, planner: Planner, values: Floats) -> Iterator[Proposal | Floats]:
        # A device that gives less than a `Bellman` has refused the planners that need more.
        planned, target = (cast(Bellman, self.device.place(x)) for x in (self.planned, self.target))
        return planner.steps(Task(planned, values, self.request.accuracy.tol, target, self.policy))

    def estimate(self, proposal: Proposal) -> Estimate:
        estimate = self._proof = self._estimate(proposal)
        scale = max(1.0, self.device.largest_magnitude(proposal.values))
        return self.request.accuracy.judge(float(estimate.bound), scale, estimate.exhausted)

    def _estimate(self, proposal: Proposal) -> Proof:
        estimate = self.certifier.estimate(proposal.values)
        if proposal.q_values is None:
            return estimate
        # A planner's own Q table lags behind its values, and the bound covers it too.
        bellman, size = self.planned, largest_magnitude(proposal.values)
        error = rounding(bellman, size, size)
        lag = largest_magnitude(proposal.q_values - bellman.q_values(proposal.values)) + error
        q_bound = (bellman.gamma and bellman.gamma * estimate.bound) + lag
        exhausted = estimate.exhausted and q_bound <= 4 * max(estimate.bound, error)
        return estimate._replace(bound=max(estimate.bound, q_bound), exhausted=exhausted)

    def result(self, proposal: Proposal, estimate: Estimate, converged: bool) -> Result:
        return Return(self, proposal, estimate, converged)

    def _posed(self) -> tuple[Bellman, Policy | None, Bellman]:
        """The operator that the planner gets, the goal's policy over its pairs, and the target."""
        return self.bellman, self.request.policy, self._target(self.bellman, self.request.policy)


class Return(Result):
    def __init__(
        self, objective: DiscountedReturn, proposal: Proposal, estimate: Estimate, converged: bool
    ) -> None:
        super().__init__(objective.request)
        self._planned, self._certifier = objective.planned, objective.certifier
        self._values, self._q_table = proposal.values, proposal.q_values
        self._estimate, self._converged = estimate, converged
        self._proof = objective._proof if converged else None

    def values(self) -> Floats:
        return self._values.copy()

    def q_values(self) -> Floats:
        return self._lookahead if self._q_table is None else self._q_table

    def best_pairs(self) -> Ints:
        return self.pairs.first_of(self._good_pairs())

    def greedy(self) -> Flags:
        tied = ties(self.bellman, self.q_values())
        return tied & self.optimal() if self._q_table is None else tied

    def optimal(self) -> Flags:
        return not_ruled_out(self.bellman, self._lookahead, self._values, self._estimate.bound)

    def _good_pairs(self) -> Flags:
        """Of the operator that the planner got."""
        if self._proof:
            return self._certifier.good_pairs(self._values, self._proof)
        q = self._planned.q_values(self._values) if self._q_table is None else self._q_table
        return ties(self._planned, q)

    @cached_property
    def _lookahead(self) -> Floats:
        return self.bellman.q_values(self._values)

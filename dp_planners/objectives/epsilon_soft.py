"""The best epsilon-soft policy of a sparse model with many actions, in memory linear in its size.

The ordinary objective plans and proves on the model with exploring states, which are then hidden.
"""

from collections.abc import Iterable, Iterator

import numpy as np

from dp_envs.support.arrays import Flags, Floats, Ints
from dp_planners.devices.cpu import Device
from dp_planners.numerics.proposal import Proposal
from dp_planners.objectives.base import Objective, Request, Result
from dp_planners.objectives.discounted import DiscountedReturn
from dp_planners.objectives.total import TotalReward
from dp_planners.operators.bellman import Bellman, is_sparse
from dp_planners.operators.exploration import (
    is_cheap_to_soften,
    through_exploring_states,
    with_exploring_states,
)
from dp_planners.operators.pairs import Policy
from dp_planners.planners.base import Planner
from dp_planners.proofs.accuracy import Estimate


class WideEpsilonSoft(Objective):
    beyond_backups = "an epsilon-soft policy"

    def __init__(self, request: Request, device: Device) -> None:
        super().__init__(request, device)
        bellman, policy = request.bellman, request.policy
        if policy is not None:
            policy = np.append(bellman.pairs.as_weights(policy), np.ones(bellman.n_states))
        extended = request._replace(bellman=with_exploring_states(bellman), policy=policy)
        self._inner = (_Total if bellman.gamma == 1 else _Discounted)(extended, device)
        self._last = Proposal(np.zeros(2 * bellman.n_states))

    @staticmethod
    def suits(request: Request) -> bool:
        timed = request.policy is not None and request.policy.ndim > 1
        softens = request.epsilon > 0 and not (request.evaluates or timed)
        return softens and is_sparse(request.bellman) and not is_cheap_to_soften(request.bellman)

    def steps(self, planner: Planner, values: Floats) -> Iterator[Proposal | Floats]:
        start = self._extended(Proposal(values)).values
        return map(self._shortened, self._inner.steps(planner, start))

    def sequel(
        self, planner: Planner, proposal: Proposal, estimate: Estimate
    ) -> Iterable[Proposal | Floats] | None:
        steps = self._inner.sequel(planner, self._extended(proposal), self._whole(estimate))
        return None if steps is None else map(self._shortened, steps)

    def estimate(self, proposal: Proposal) -> Estimate:
        estimate = self._inner.estimate(self._extended(proposal))
        bounds = self._bounds = estimate.bounds
        shown = bounds[: self.bellman.n_states] if isinstance(bounds, np.ndarray) else bounds
        return estimate._replace(bounds=shown)

    def result(self, proposal: Proposal, estimate: Estimate, converged: bool) -> Result:
        whole = self._inner.result(self._extended(proposal), self._whole(estimate), converged)
        return _Shortened(self.request, whole)

    def _shortened(self, step: Proposal | Floats) -> Proposal:
        last = self._last = step if isinstance(step, Proposal) else Proposal(step)
        q = None if last.q_values is None else last.q_values[: self.bellman.n_pairs]
        return last._replace(values=last.values[: self.bellman.n_states], q_values=q)

    def _extended(self, proposal: Proposal) -> Proposal:
        """With the exploring states' share of the planner's last step."""
        last, q = self._last, proposal.q_values
        if q is not None and last.q_values is not None:
            q = np.append(q, last.q_values[len(q) :])
        values = np.append(proposal.values, last.values[self.bellman.n_states :])
        return proposal._replace(values=values, q_values=q)

    def _whole(self, estimate: Estimate) -> Estimate:
        by_state = isinstance(estimate.bounds, np.ndarray)
        return estimate._replace(bounds=self._bounds) if by_state else estimate


class _ThroughExploringStates(Objective):
    def _target(self, bellman: Bellman, policy: Policy | None) -> Bellman:
        return through_exploring_states(bellman, self.request.epsilon)


class _Discounted(_ThroughExploringStates, DiscountedReturn): ...


class _Total(_ThroughExploringStates, TotalReward): ...


class _Shortened(Result):
    """The exploring states and their pairs come last."""

    def __init__(self, request: Request, whole: Result) -> None:
        super().__init__(request)
        self._whole = whole

    def values(self) -> Floats:
        return self._whole.values()[: self.pairs.n_states]

    def q_values(self) -> Floats:
        return self._whole.q_values()[: self.pairs.n_pairs]

    def best_pairs(self) -> Ints:
        return self._whole.best_pairs()[: self.pairs.n_states]

    def greedy(self) -> Flags:
        return self._whole.greedy()[: self.pairs.n_pairs]

    def optimal(self) -> Flags:
        return self._whole.optimal()[: self.pairs.n_pairs]

    def weights(self) -> Floats:
        return self._whole.weights()[: self.pairs.n_pairs]

"""The expected return of a fixed number of steps, by backward induction."""

from collections.abc import Callable, Iterator

import numpy as np

from dp_envs.support.arrays import ROUNDOFF, Array, Flags, Floats, Ints
from dp_planners.devices.cpu import Device
from dp_planners.numerics.proposal import Proposal
from dp_planners.objectives.base import (
    Objective,
    Request,
    Result,
    not_ruled_out,
    require_plain_sweeps,
)
from dp_planners.operators.choice import ties
from dp_planners.operators.vectors import largest_magnitude
from dp_planners.planners.auto import Auto
from dp_planners.planners.base import Planner
from dp_planners.planners.policy_evaluation import PolicyEvaluation
from dp_planners.planners.value_iteration import ValueIteration
from dp_planners.proofs.accuracy import Estimate
from dp_planners.proofs.bounds import centre_of, checked_backup

MAX_VALUES = 1_000_000_000


class FiniteHorizon(Objective):
    """Step k of a run solves the last k steps, so only the last step has a finite bound."""

    def __init__(self, request: Request, device: Device) -> None:
        super().__init__(request, device)
        horizon, policy, n_states = request.horizon or 0, request.policy, self.bellman.n_states
        if horizon * max(n_states, 100) > MAX_VALUES:
            raise ValueError(
                f"horizon={horizon:,} is too long: the limit for this model is "
                f"{MAX_VALUES // max(n_states, 100):,} steps. Leave it out for an endless one"
            )
        if policy is not None and policy.ndim > 1 and len(policy) < horizon:
            raise ValueError(f"the policy has {len(policy)} steps, but horizon={horizon}")
        self.length = self._solved_from = horizon
        self._values, self._error = np.zeros((horizon + 1, n_states)), 0.0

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
        return self._backwards(values)

    def _backwards(self, values: Floats) -> Iterator[Proposal]:
        bellman = operator = self.device.place(self.bellman)
        policy, error = self.request.policy, 0.0
        for t in reversed(range(self._solved_from)):
            if policy is not None and (policy.ndim > 1 or operator is bellman):
                operator = bellman.following(policy[t] if policy.ndim > 1 else policy)
            backup, rounding = checked_backup(operator, values)
            # A backup enlarges no error, so the steps' roundings merely add up.
            error = (bellman.gamma * error + rounding) * (1 + 4 * ROUNDOFF)
            values = backup.values
            self._values[t] = self.device.fetch(values)
            self._solved_from, self._error = t, max(self._error, error)
            yield Proposal(values, 1, None, backup.largest_change, t == 0, "backward induction")

    def estimate(self, proposal: Proposal) -> Estimate:
        if self._solved_from:
            return Estimate()
        return self.request.accuracy.judge(self._error, max(1.0, largest_magnitude(self._values)))

    def result(self, proposal: Proposal, estimate: Estimate, converged: bool) -> Result:
        request, solved = self.request, slice(self._solved_from, self.length)
        if (policy := request.policy) is not None:
            policy = (
                np.broadcast_to(policy, (request.horizon or 0, len(policy)))
                if policy.ndim == 1
                else policy
            )
            request = request._replace(policy=policy[solved])
        return _Schedule(request, self._values[self._solved_from :], self._error)


class _Schedule(Result):
    horizon: int

    def __init__(self, request: Request, values_to_the_end: Floats, bound: float) -> None:
        super().__init__(request)
        self._values, self._bound = values_to_the_end, bound
        self.horizon = len(values_to_the_end) - 1

    def values(self) -> Floats:
        return self._values[:-1].copy()

    def q_values(self) -> Floats:
        return self._each_step(self.bellman.q_values)

    def chosen_pairs(self) -> Ints:
        if self.given is None:
            return self.best_pairs()
        return np.array([self.pairs.likeliest(policy) for policy in self.given])

    def best_pairs(self) -> Ints:
        return self._each_step(lambda values: self.pairs.first_of(self._ties(values)))

    def greedy(self) -> Flags:
        return self._each_step(self._ties)

    def optimal(self) -> Flags:
        bellman = self.bellman
        return self._each_step(
            lambda values: not_ruled_out(bellman, bellman.q_values(values), values, self._bound)
        )

    def _ties(self, values: Floats) -> Flags:
        q = self.bellman.q_values(values - centre_of(self.bellman, values))
        return ties(self.bellman, q, self._bound / self.horizon)

    def _each_step(self, from_next_values: Callable[[Floats], Array]) -> Array:
        return np.array([from_next_values(values) for values in self._values[1:]])  # type: ignore[return-value]

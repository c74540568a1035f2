"""The expected return of a fixed number of steps, by backward induction."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from dp_envs import MDP
from dp_envs.support.arrays import ROUNDOFF, Flags, Floats, Ints, largest_magnitude
from dp_planners.bellman.bounds import Estimate, centre_of, checked_backup
from dp_planners.bellman.choice import ties
from dp_planners.bellman.device import Device
from dp_planners.bellman.operator import Bellman
from dp_planners.planners.base import Goal, Planner, Proposal
from dp_planners.solving.criterion import Criterion, likeliest_pairs, not_ruled_out
from dp_planners.solving.policies import action_table, depends_on_time, over_pairs
from dp_planners.solving.solution import Details

MAX_VALUES = 1_000_000_000


class FiniteHorizon(Criterion):
    """Step k of a run solves the last k steps, so only the last step has a finite bound."""

    def __init__(
        self, mdp: MDP, bellman: Bellman, goal: Goal, tol: float, device: Device, horizon: int
    ) -> None:
        super().__init__(mdp, bellman, goal, tol, device)
        if horizon * max(mdp.n_states, 100) > MAX_VALUES:
            raise ValueError(
                f"horizon={horizon:,} is too long: the limit for this model is "
                f"{MAX_VALUES // max(mdp.n_states, 100):,} steps. Leave it out for an endless one"
            )
        self.length = self._solved_from = horizon
        self._error = 0.0
        self._values = np.zeros((horizon + 1, mdp.n_states))
        self._policies, self._stationary = None, True
        if self.goal.policy is not None:
            table = action_table(self.goal.policy, mdp.action_mask)
            self._stationary = not depends_on_time(table)
            if not self._stationary and len(table) < horizon:
                raise ValueError(f"the policy has {len(table)} steps, but horizon={horizon}")
            policy = over_pairs(table if self._stationary else table[:horizon], mdp)
            self._policies = np.broadcast_to(policy, (horizon, policy.shape[-1]))

    def steps(self, planner: Planner, values: Floats) -> Iterator[Proposal]:
        bellman = operator = self.device.place(self.bellman)
        error = 0.0
        for t in reversed(range(self._solved_from)):
            if self._policies is not None and (operator is bellman or not self._stationary):
                operator = bellman.following(self._policies[t].copy())
            backup, rounding = checked_backup(operator, values)
            error = (bellman.gamma * error + rounding) * (1 + 4 * ROUNDOFF)
            values = backup.values
            self._values[t] = self.device.fetch(values)
            self._solved_from, self._error = t, max(self._error, error)
            yield Proposal(values, 1, None, backup.largest_change, t == 0, "backward induction")

    def estimate(self, proposal: Proposal) -> Estimate:
        return Estimate(np.inf if self._solved_from else self._error)

    def size(self, proposal: Proposal) -> float:
        return largest_magnitude(self._values)

    def details(self, proposal: Proposal, estimate: Estimate, converged: bool) -> Details:
        solved = slice(self._solved_from, None)
        policies = None if self._policies is None else self._policies[solved]
        return _Details(self.bellman, self._values[solved], policies, self._error)


@dataclass(frozen=True, eq=False)
class _Details(Details):
    bellman: Bellman
    values_to_the_end: Floats
    policies: Any
    bound: float

    @property
    def horizon(self) -> int:  # type: ignore[override]
        return len(self.values_to_the_end) - 1

    @property
    def deterministic(self) -> bool:  # type: ignore[override]
        return self.policies is None or self.policies.dtype.kind != "f"

    def values(self) -> Floats:
        return self.values_to_the_end[:-1].copy()

    def q_values(self) -> Floats:
        return self._each_step(self.bellman.q_values)

    def chosen_pairs(self) -> Ints:
        bellman = self.bellman
        if self.policies is not None:
            return np.array([likeliest_pairs(bellman, policy) for policy in self.policies])
        return self._each_step(lambda values: bellman.first_of(self._ties(values)))

    def greedy(self) -> Flags:
        return self._each_step(self._ties)

    def optimal(self) -> Flags:
        bellman = self.bellman
        return self._each_step(
            lambda values: not_ruled_out(bellman, bellman.q_values(values), values, self.bound)
        )

    def weights(self) -> Floats:
        return self.policies

    def _ties(self, values: Floats) -> Flags:
        bellman = self.bellman
        q = bellman.q_values(values - centre_of(bellman, values))
        return ties(bellman, q, self.bound / self.horizon)

    def _each_step(self, from_next_values: Callable[[Floats], Any]) -> Any:
        return np.array([from_next_values(values) for values in self.values_to_the_end[1:]])

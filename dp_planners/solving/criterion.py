"""What is to be maximised. A criterion sets the planner's task and judges its proposals."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any

from dp_envs import MDP
from dp_envs.support.arrays import Flags, Floats, Ints, largest_magnitude
from dp_planners.bellman.bounds import Estimate
from dp_planners.bellman.choice import softened
from dp_planners.bellman.device import Device
from dp_planners.bellman.operator import Bellman
from dp_planners.planners.base import Goal, Planner, Proposal
from dp_planners.solving.policies import action_table, depends_on_time, over_pairs
from dp_planners.solving.solution import Details


class Criterion(ABC):
    policy: Any = None
    """The goal's policy or initial policy, over the model's pairs."""
    length: int | None = None
    """The number of steps of a run, if that is known beforehand."""

    def __init__(self, mdp: MDP, bellman: Bellman, goal: Goal, tol: float, device: Device) -> None:
        self.mdp, self.bellman, self.goal, self.tol, self.device = mdp, bellman, goal, tol, device

    @abstractmethod
    def steps(self, planner: Planner, values: Floats) -> Iterator[Proposal | Floats]: ...

    @abstractmethod
    def estimate(self, proposal: Proposal) -> Estimate: ...

    @abstractmethod
    def details(self, proposal: Proposal, estimate: Estimate, converged: bool) -> Details: ...

    def size(self, proposal: Proposal) -> float:
        """The largest finite value, which sets how far rounding may relax the default `tol`."""
        return largest_magnitude(proposal.values)

    @property
    def is_deterministic(self) -> bool:
        """Whether the solution's policy takes one action in each state."""
        if self.goal.policy is not None:
            return bool(self.policy.dtype.kind != "f")
        return not (self.goal.epsilon or self.goal.share_ties)

    def stationary_policy(self) -> Any:
        given = self.goal.initial_policy if self.goal.policy is None else self.goal.policy
        if given is None:
            return None
        table = action_table(given, self.mdp.action_mask)
        if depends_on_time(table):
            raise ValueError(f"the policy depends on the time step: pass horizon={len(table)}")
        return over_pairs(table, self.mdp)


def target_of(bellman: Bellman, goal: Goal, policy: Any) -> Bellman:
    """The operator whose fixed point the goal asks for."""
    if goal.policy is not None:
        return bellman.following(policy)
    return softened(bellman, goal.epsilon) if goal.epsilon else bellman


def likeliest_pairs(bellman: Bellman, policy: Any) -> Ints:
    return bellman.best_pairs(policy) if policy.dtype.kind == "f" else policy


def not_ruled_out(bellman: Bellman, q: Floats, values: Floats, bound: float) -> Flags:
    """The pairs that may be best, given Q values from `values` with this error."""
    best = bellman.spread(bellman.best(q))
    rounding = bellman.rounding(largest_magnitude(values), 0.0) + bellman.precision * abs(best)
    return ~(q < best - 2 * ((bellman.gamma and bellman.gamma * bound) + rounding))

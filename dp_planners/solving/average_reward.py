"""The average reward per step. For any h, the gain lies between the extremes of T h - h."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from dp_envs import MDP
from dp_envs.support.arrays import Flags, Floats, Ints, largest_magnitude
from dp_planners.bellman.bounds import Estimate, checked_backup
from dp_planners.bellman.choice import exploring, ties
from dp_planners.bellman.device import Device
from dp_planners.bellman.graph import Graph
from dp_planners.bellman.long_run import check_one_gain, recurrent_class
from dp_planners.bellman.operator import Bellman
from dp_planners.bellman.rewiring import rewired
from dp_planners.planners.auto import Auto
from dp_planners.planners.base import Goal, Planner, Proposal, Task
from dp_planners.solving.criterion import Criterion, likeliest_pairs, not_ruled_out, target_of
from dp_planners.solving.solution import Details


class AverageReward(Criterion):
    def __init__(self, mdp: MDP, bellman: Bellman, goal: Goal, tol: float, device: Device) -> None:
        super().__init__(mdp, bellman, goal, tol, device)
        if bellman.exits is not None:
            state = bellman.states[bellman.exits.argmax()]
            raise ValueError(
                f"criterion='average' is for tasks that never end, but state {state} can end an "
                "episode. For the total reward, use gamma=1"
            )
        self.policy = self.stationary_policy()
        self.target = target_of(bellman, self.goal, self.policy)
        if self.target.can_be_listed:
            check_one_gain(Graph(self.target))

    def steps(self, planner: Planner, values: Floats) -> Iterator[Proposal]:
        return planner.average_steps(Task(self.bellman, values, self.tol, self.target, self.policy))

    def estimate(self, proposal: Proposal) -> Estimate:
        _, half_span, rounding = _gain(self.target, proposal.values)
        return Estimate(half_span + rounding, half_span <= rounding)

    def size(self, proposal: Proposal) -> float:
        return max(super().size(proposal), abs(_gain(self.target, proposal.values)[0]))

    def details(self, proposal: Proposal, estimate: Estimate, converged: bool) -> Details:
        return _Details(self, proposal.values, estimate.bound)


def _gain(bellman: Bellman, bias: Floats) -> tuple[float, float, float]:
    backup, rounding = checked_backup(bellman, bias)
    low, high = backup.lowest_change, backup.highest_change
    return (low + high) / 2, (high - low) / 2, rounding


def _long_run_mean(chain: Bellman, values: Floats) -> float:
    """The mean of `values` over time, in a closed class of the chain."""
    chain, states = chain.with_rewards(values), np.arange(chain.n_states)
    if chain.can_be_listed and not (home := recurrent_class(Graph(chain), states)).all():
        chain = rewired(chain, np.where(home, states, home.argmax()), home).bellman
    tol = 1e-12 * largest_magnitude(values)
    for proposal in Auto().average_steps(Task(chain, np.zeros_like(values), tol, chain)):
        mean, half_span, rounding = _gain(chain, proposal.values)
        if half_span <= max(tol, rounding):
            break
    return mean


@dataclass(frozen=True, eq=False)
class _Details(Details):
    criterion: AverageReward
    relative_values: Floats
    bound: float

    @cached_property
    def gain(self) -> float:  # type: ignore[override]
        return _gain(self.criterion.target, self.relative_values)[0]

    @property
    def deterministic(self) -> bool:  # type: ignore[override]
        return self.criterion.is_deterministic

    def values(self) -> Floats:
        return self._bias.copy()

    def q_values(self) -> Floats:
        return self.criterion.bellman.q_values(self._bias) - self.gain

    def chosen_pairs(self) -> Ints:
        bellman = self.criterion.bellman
        if self.criterion.goal.policy is not None:
            return likeliest_pairs(bellman, self.criterion.policy)
        return bellman.first_of(self.greedy())

    def greedy(self) -> Flags:
        bellman = self.criterion.bellman
        return ties(bellman, bellman.q_values(self.relative_values), self.bound)

    def optimal(self) -> Flags:
        bellman, values = self.criterion.bellman, self.relative_values
        return not_ruled_out(bellman, bellman.q_values(values), values, self.bound)

    def weights(self) -> Floats:
        bellman, goal = self.criterion.bellman, self.criterion.goal
        if goal.policy is not None:
            return self.criterion.policy
        if goal.share_ties:
            return exploring(bellman, bellman.shared_among(self.greedy()), goal.epsilon)
        return exploring(bellman, bellman.as_weights(self.chosen_pairs()), goal.epsilon)

    @cached_property
    def _bias(self) -> Floats:
        policy = self.chosen_pairs() if self.deterministic else self.weights()
        chain = self.criterion.bellman.following(policy)
        return self.relative_values - _long_run_mean(chain, self.relative_values)

"""The average reward per step.

For any vector h, the best gain lies between the lowest and the highest entry of T h - h: a
greedy policy earns at least the first on average, and no policy more than the second.
"""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from dp_envs.support.arrays import Flags, Floats, Ints
from dp_planners.analysis.graph import Graph
from dp_planners.analysis.quotient import quotient
from dp_planners.analysis.recurrence import check_one_gain, recurrent_class
from dp_planners.devices.cpu import Device
from dp_planners.numerics.average import (
    average_policy_iteration,
    average_stages,
    relative_value_iteration,
)
from dp_planners.numerics.proposal import Proposal
from dp_planners.objectives.base import (
    Objective,
    Request,
    Result,
    not_ruled_out,
    require_plain_sweeps,
)
from dp_planners.operators.bellman import Bellman, can_be_listed
from dp_planners.operators.choice import ties
from dp_planners.operators.vectors import largest_magnitude
from dp_planners.planners.auto import Auto
from dp_planners.planners.base import Planner, Task
from dp_planners.planners.policy_evaluation import PolicyEvaluation
from dp_planners.planners.policy_iteration import PolicyIteration
from dp_planners.planners.value_iteration import ValueIteration
from dp_planners.proofs.accuracy import Estimate
from dp_planners.proofs.bounds import checked_backup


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
        if can_be_listed(self.target):
            check_one_gain(Graph(self.target))

    @staticmethod
    def suits(request: Request) -> bool:
        return request.criterion == "average"

    def steps(self, planner: Planner, values: Floats) -> Iterator[Proposal | Floats]:
        target, policy = self.target, self.request.policy
        if own_steps := getattr(planner, "average_steps", None):
            return own_steps(Task(self.bellman, values, self.request.accuracy.tol, target, policy))
        require_plain_sweeps(planner, self.beyond_backups)
        match planner:
            case Auto():
                return average_stages(target, values)
            case ValueIteration() | PolicyEvaluation():
                return relative_value_iteration(target, values)
            case PolicyIteration() if policy is not None:
                return average_policy_iteration(target, policy, values)
        raise ValueError(
            f"{type(planner).__name__} cannot plan for criterion='average': "
            "use auto, value_iteration or policy_iteration"
        )

    def estimate(self, proposal: Proposal) -> Estimate:
        gain, half_span, rounding = _gain(self.target, proposal.values)
        scale = max(1.0, abs(gain), largest_magnitude(proposal.values))
        return self.request.accuracy.judge(half_span + rounding, scale, half_span <= rounding)

    def result(self, proposal: Proposal, estimate: Estimate, converged: bool) -> Result:
        gain = _gain(self.target, proposal.values)[0]
        return _GainAndBias(self.request, gain, proposal.values, estimate.bound)


def _gain(bellman: Bellman, bias: Floats) -> tuple[float, float, float]:
    backup, rounding = checked_backup(bellman, bias)
    low, high = backup.lowest_change, backup.highest_change
    return (low + high) / 2, (high - low) / 2, rounding


def _long_run_mean(chain: Bellman, values: Floats) -> float:
    """The mean of `values` over time, in a closed class of the chain."""
    chain, states = chain.with_rewards(values), np.arange(chain.n_states)
    if can_be_listed(chain) and not (home := recurrent_class(Graph(chain), states)).all():
        chain = quotient(chain, np.where(home, states, home.argmax()), home).bellman
    tol = 1e-12 * largest_magnitude(values)
    for proposal in average_stages(chain, np.zeros_like(values)):
        mean, half_span, rounding = _gain(chain, proposal.values)
        if half_span <= max(tol, rounding):
            break
    return mean


class _GainAndBias(Result):
    def __init__(self, request: Request, gain: float, relative: Floats, bound: float) -> None:
        super().__init__(request)
        self._gain, self._relative, self._bound = gain, relative, bound
        self.gains = np.full(len(relative), gain)

    def values(self) -> Floats:
        return self._bias.copy()

    def q_values(self) -> Floats:
        return self.bellman.q_values(self._bias) - self._gain

    def best_pairs(self) -> Ints:
        return self.pairs.first_of(self.greedy())

    def greedy(self) -> Flags:
        return ties(self.bellman, self.bellman.q_values(self._relative), self._bound)

    def optimal(self) -> Flags:
        q = self.bellman.q_values(self._relative)
        return not_ruled_out(self.bellman, q, self._relative, self._bound)

    @cached_property
    def _bias(self) -> Floats:
        chain = self.bellman.following(self.weights())
        return self._relative - _long_run_mean(chain, self._relative)

"""An agent's exact distance from the optimum, from the table and with no sampling."""

from collections.abc import Hashable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import NamedTuple, cast

import gymnasium as gym
import numpy as np

from dp_envs import MDP, TabularEnv
from dp_envs.interop.environment import Env, check_clock, name_of, table_owner, time_limit
from dp_envs.model.view import TableView
from dp_envs.support import parameters
from dp_envs.support.arrays import ROUNDOFF, Floats
from dp_planners.agents.diagnosis import Diagnosis, is_endless
from dp_planners.agents.rollout import playable
from dp_planners.errors import NotConvergedError
from dp_planners.planners.base import PolicyLike
from dp_planners.proofs.accuracy import DEFAULT_TOL
from dp_planners.solving.api import discount, evaluate, solve, solve_within
from dp_planners.solving.policies import depends_on_time, table_for
from dp_planners.solving.problems import Problem, as_mdp
from dp_planners.solving.solution import Solution

_FINE_TOL = 1e-10


class Loss(NamedTuple):
    """Where an agent loses.

    Attributes:
        state: The state's number.
        label: Its label.
        regret: The part of the agent's regret that arises there.
    """

    state: int
    label: Hashable
    regret: float


@dataclass(frozen=True, eq=False, kw_only=True)
class Score:
    """An agent's expected return over the start distribution, beside the best possible.

    Attributes:
        expected_return: The agent's.
        optimal_return: The best possible.
        regret: Their difference. It is never negative, and 0 if rounding alone could explain it.
        gamma: The discount of both.
        horizon: The environment's time limit.
        error_bound: No figure is further than this from the true one.
    """

    expected_return: float
    optimal_return: float
    regret: float
    gamma: float
    horizon: int | None
    error_bound: float
    _diagnosis: Diagnosis = field(repr=False)

    @cached_property
    def illegal_rate(self) -> float:
        """The share of an episode's steps that are illegal; with no time limit, of 10,000."""
        return self._diagnosis.illegal_rate()

    @cached_property
    def state_regrets(self) -> Floats:
        """Shape (S,): what the agent's choice loses in each state, times its discounted visits.

        They sum to `regret`.
        """
        if self.regret == 0:
            return np.zeros(self._diagnosis.mdp.n_states)
        return self._diagnosis.state_regrets()

    def worst_states(self, count: int = 5) -> list[Loss]:
        """Up to `count` states where the agent loses most, worst first. It loses in each."""
        regrets, labels = self.state_regrets, self._diagnosis.mdp.state_labels
        worst = np.argsort(-regrets, kind="stable")[: parameters.integer("count", count, 1)]
        worst = worst[regrets[worst] > self.error_bound]
        return [Loss(state, labels[state], regrets.item(state)) for state in worst.tolist()]


class Scorer:
    """Scores one agent after another, and finds the optimum only once. See `score`.

    Args:
        env: An environment, its id, an `MDP` or a `P` table.
        gamma: By default the environment's own, else 1.
    """

    def __init__(self, env: Problem, *, gamma: float | None = None) -> None:
        if not isinstance(env, str | gym.Env):
            # An object of old Gym may have a time limit too.
            limit = time_limit(cast(Env, env))
            env = TabularEnv(as_mdp(env))
            env = env if limit is None else gym.wrappers.TimeLimit(env, limit)
        with playable(env) as played:
            self._env: Env = played
            owner = table_owner(played, through_observations=True)
            mdp = MDP.from_env(owner)
            if not mdp.knows_start and not isinstance(getattr(owner, "P", None), TableView):
                raise ValueError(
                    f"{name_of(owner)} does not say where its episodes start. Give it an attribute "
                    "initial_state_distrib, or score MDP.from_env(env, start=...)"
                )
        # Costs are scored as the negative rewards that an environment pays for them.
        self._mdp = replace(mdp, costs=False)
        self.gamma, self.horizon = discount(mdp, gamma), time_limit(played) or mdp.horizon
        check_clock(played, mdp.horizon)
        self._strict = getattr(owner, "strict", False) is True
        self._unmasked = self._mdp.unmasked()

    @cached_property
    def optimum(self) -> Solution:
        """The best use of every action that `step` accepts, within the time limit."""
        return self._solved(self._mdp if self._strict else self._unmasked)

    def __call__(self, agent: PolicyLike) -> Score:
        """The `Score` of `agent`, which is any policy that `evaluate` takes."""
        table = table_for(self._env, agent, self._mdp, self.horizon)
        if depends_on_time(table) and len(table) < (self.horizon or np.inf):
            limit = "no time limit" if self.horizon is None else f"a limit of {self.horizon}"
            raise ValueError(
                f"the agent has actions for {len(table)} steps, and the environment has {limit}. "
                f"Plan for its limit, or make it with max_episode_steps={len(table)}"
            )
        best, own = self.optimum, self._solved(self._unmasked, table)
        start = self._mdp.start
        starts = start.nonzero()[0]
        best_values, own_values = best.values.take(starts), own.values.take(starts)
        diagnosis = Diagnosis(self._mdp, self._unmasked, table, best, own.values, is_endless(own))
        if self._strict and diagnosis.illegal_rate():
            raise ValueError("the agent takes illegal actions, at which strict=True raises")

        # Where the optimum itself loses for ever, no agent does worse.
        winnable = best_values > -np.inf
        regret = float(start[starts][winnable] @ (best_values[winnable] - own_values[winnable]))
        optimal = float(start[starts] @ best_values)
        size = sum(
            np.abs(each[each > -np.inf]).max(initial=0) for each in (best_values, own_values)
        )
        noise = self._error(best) + self._error(own) + (len(starts) + 2) * ROUNDOFF * float(size)
        return Score(
            expected_return=float(start[starts] @ own_values) if regret > noise else optimal,
            optimal_return=optimal,
            regret=regret if regret > noise else 0.0,
            gamma=self.gamma,
            horizon=self.horizon,
            error_bound=2 * noise,
            _diagnosis=diagnosis,
        )

    def _solved(self, mdp: MDP, policy: PolicyLike | None = None) -> Solution:
        if self.horizon is not None:
            return solve_within(mdp, self.horizon, self.gamma, policy)
        run = partial(solve, mdp) if policy is None else partial(evaluate, mdp, policy)
        # The default tolerance would hide a small regret, unless the returns are smaller still.
        with suppress(NotConvergedError):
            fine = run(gamma=self.gamma, tol=_FINE_TOL)
            if self._error(fine) <= DEFAULT_TOL * abs(fine.values[self._mdp.start > 0]).max():
                return fine
            return min(fine, run(gamma=self.gamma), key=self._error)
        return run(gamma=self.gamma)

    def _error(self, solution: Solution) -> float:
        """The bound of its expected return."""
        start = self._mdp.start
        return float(start[start > 0] @ solution.error_bounds[start > 0])


def score(env: Problem, agent: PolicyLike, *, gamma: float | None = None) -> Score:
    """The agent's expected return, the best possible one, and the regret.

    Both are for the environment's own start distribution and time limit, and an illegal action
    counts as `step` treats it. Rewards are unshaped.

    Args:
        env: An environment, its id, an `MDP` or a `P` table. Observation wrappers that are a
            function of the state are applied to what the agent is shown.
        agent: Any policy that `evaluate` takes. `predict` is asked with `deterministic=True`.
        gamma: By default the environment's own, else 1, which matches a training log.
    """
    return Scorer(env, gamma=gamma)(agent)

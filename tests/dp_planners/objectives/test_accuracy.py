"""Accuracy belongs to each state: small random models, against exact fractions."""

import math
from fractions import Fraction

import gymnasium as gym
import numpy as np
import oracle
import pytest

import dp_planners as dp
from dp_envs import MDP

PLANNERS = [*dp.planner_names(), dp.ValueIteration(on="q"), dp.PolicyIteration(in_place=False)]
GAMMAS = [0.1, 0.9, 1.0]
SEEDS = range(30)
pytestmark = pytest.mark.usefixtures("either_path")


def with_rewards(table, change):
    return [
        [[(p, to, change(state, reward), end) for p, to, reward, end in row] for row in actions]
        for state, actions in enumerate(table)
    ]


def solvable(rng, gamma, make):
    while True:
        table = make(oracle.random_table(rng))
        try:
            return table, oracle.optimal_values(table, gamma)
        except (oracle.Gains, oracle.Cancels):
            continue


def assert_accurate(plan, table, true, gamma):
    """Each bound is true, and is small beside the scale of some optimal policy."""
    assert plan.converged
    assert plan.error_bound == plan.error_bounds.max()
    earned = oracle.policy_values(table, plan.policy.tolist(), gamma)
    sizes = with_rewards(table, lambda _, reward: -abs(reward))
    q = oracle.q_values(table, true, gamma)
    # A gamble that ties with doing nothing cannot be proven to be worth exactly 0.
    every_tie = [[each >= max(row) - abs(max(row)) / 10**12 for each in row] for row in q]
    scales = oracle.policy_values(sizes, plan.policy.tolist(), gamma)
    tied_scales = oracle.policy_values(sizes, every_tie, gamma)
    for state, bound in enumerate(plan.error_bounds):
        assert oracle.error([plan.values[state]], [true[state]]) <= bound
        assert oracle.error([plan.values[state]], [earned[state]]) <= 2 * bound
        if true[state] > -math.inf:
            relaxed = -Fraction(1, 10**9) * min(scales[state], tied_scales[state])
            assert bound <= max(min(1e-6, -1e-6 * scales[state]), relaxed, 1e-300)


@pytest.mark.parametrize("gamma", GAMMAS)
@pytest.mark.parametrize("seed", SEEDS)
def test_each_state_is_accurate_to_its_own_scale(seed, gamma):
    rng = np.random.default_rng(seed)
    factors = 10.0 ** rng.choice([-40, -12, -3, 0, 0, 15], 5)

    def spread_out(table):
        # At gamma 1, a cycle of huge and tiny rewards would lose too little to tell from nothing.
        return with_rewards(table, lambda s, r: (r if gamma < 1 else -abs(r)) * factors[s])

    table, true = solvable(rng, gamma, spread_out)
    # A sweep cannot count down by a cost that is lost in the rounding of the values.
    others = PLANNERS if gamma < 1 else ["policy_iteration"]
    for planner in "auto", others[seed % len(others)]:
        assert_accurate(dp.solve(table, planner, gamma=gamma), table, true, gamma)


@pytest.mark.parametrize("gamma", GAMMAS)
@pytest.mark.parametrize("seed", SEEDS)
def test_the_unit_of_the_rewards_changes_nothing(seed, gamma):
    table, _ = solvable(np.random.default_rng(100 + seed), gamma, lambda table: table)
    planner = PLANNERS[seed % len(PLANNERS)]
    policy = dp.solve(table, planner, gamma=gamma).policy
    for unit in 1e-12, 3e-5, 7e3, 1e12:
        scaled = with_rewards(table, lambda _, reward, unit=unit: unit * reward)
        plan = dp.solve(scaled, planner, gamma=gamma)
        assert_accurate(plan, scaled, oracle.optimal_values(scaled, gamma), gamma)
        assert plan.policy.tolist() == policy.tolist()


@pytest.mark.parametrize("gamma", GAMMAS)
@pytest.mark.parametrize("seed", SEEDS)
def test_what_the_plan_never_meets_changes_nothing(seed, gamma):
    table, true = solvable(np.random.default_rng(200 + seed), gamma, lambda table: table)
    planner, pit, pay = PLANNERS[seed % len(PLANNERS)], len(table), [-1e15, -1e100][seed % 2]
    plain = dp.solve(table, planner, gamma=gamma)
    traps = [[(1.0, pit, 0, False)], [(1.0, 0, pay, False)]]
    wider = [
        actions + traps * (value > -math.inf) for actions, value in zip(table, true, strict=True)
    ]
    wider += [[[(0.5, pit, pay, False), (0.5, pit, pay, True)]], [[(1.0, 0, -pay, False)]]]
    plan = dp.solve(wider, planner, gamma=gamma)
    if "policy iteration" in plan.method and planner != "auto":
        # It keeps a tied action, and its first policy, the uniform one, does meet the traps.
        assert plain.optimal_actions[np.arange(pit), plan.policy[:pit]].all()
    else:
        assert plan.policy[:pit].tolist() == plain.policy.tolist()
    assert plan.error_bounds[:pit].max() <= 1e-6
    for state, bound in enumerate(plan.error_bounds[:pit]):
        assert oracle.error([plan.values[state]], [true[state]]) <= bound


@pytest.mark.parametrize("gamma", [0.99, 1])
@pytest.mark.parametrize("env_id", ["CoinGambler-v0", "FrozenLake8x8-v1"])
def test_the_unit_does_not_choose_among_exact_ties(env_id, gamma):
    table = gym.make(env_id).unwrapped.P
    legal = MDP.from_env(gym.make(env_id)).action_mask

    def policy(unit):
        scaled = {
            s: {
                a: [(p, t, unit * r, end) for p, t, r, end in table[s][a]]
                for a in row.nonzero()[0].tolist()
            }
            for s, row in enumerate(legal)
        }
        return dp.solve(scaled, gamma=gamma).policy.tolist()

    assert policy(1e-12) == policy(1) == policy(1e6) == policy(1e9) == policy(1e12)

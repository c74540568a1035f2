"""Each value of a horizon has its own bound, and tied actions make progress."""

from fractions import Fraction

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.envs.toy_text.frozen_lake import generate_random_map

import dp_planners as dp
from dp_envs import MDP, Room
from tests import oracle


def earned(table, policy, gamma, size=lambda reward: reward):
    """The exact values of a policy with a time axis."""
    table = [[[(p, t, size(r), e) for p, t, r, e in row] for row in rows] for rows in table]
    values = [[Fraction(0)] * len(table)]
    for actions in policy.tolist()[::-1]:
        q = oracle.q_values(table, values[0], gamma)
        values.insert(0, [row[action] for row, action in zip(q, actions, strict=True)])
    return values[:-1]


def assert_within(found, true, bounds):
    for value, exact, bound in zip(np.ravel(found), np.ravel(true), bounds.ravel(), strict=True):
        assert abs(Fraction(value) - exact) <= bound


def scaled(table, factor):
    return [[[(p, t, factor * r, e) for p, t, r, e in row] for row in rows] for rows in table]


@pytest.mark.parametrize("seed", range(40))
def test_each_bound_covers_the_optimum_and_what_the_plan_earns(seed, either_path):
    table = oracle.random_table(np.random.default_rng(seed), ending=0.15 * (seed % 4 > 0))
    gamma = [1, 0.9, 0.01][seed % 3]
    plan, true = dp.solve(table, gamma=gamma, horizon=8), oracle.horizon_values(table, gamma, 8)
    assert plan.converged
    assert plan.error_bound == plan.error_bounds.max() <= 1e-6
    assert_within(plan.values, true, plan.error_bounds)
    assert_within(plan.values, earned(table, plan.policy, gamma), plan.error_bounds)
    scales = np.array(earned(table, plan.policy, gamma, abs), float)
    assert (plan.error_bounds <= 1e-6 * scales)[scales > 0].all()
    for t, later in enumerate(true[1:]):
        for state, row in enumerate(oracle.q_values(table, later, gamma)):
            assert plan.optimal_actions[t, state, : len(row)][np.equal(row, max(row))].all()


@pytest.mark.parametrize("seed", range(40))
def test_neither_the_unit_nor_what_is_never_met_changes_the_plan(seed, either_path):
    table, gamma = oracle.random_table(np.random.default_rng(seed)), [1, 0.8][seed % 2]
    plan, n = dp.solve(table, gamma=gamma, horizon=30), len(table)
    for factor in 1e-12, 3e-7, 1e12:
        other = dp.solve(scaled(table, factor), gamma=gamma, horizon=30)
        assert (other.policy == plan.policy).all()
        assert (np.abs(other.values / factor - plan.values) <= 3 * plan.error_bounds).all()
    risky = [[*rows, [(1.0, n, -1e15, False)]] for rows in table] + [[[(1.0, n, -1e15, False)]]]
    other = dp.solve(risky, gamma=gamma, horizon=30)
    assert (other.policy[:, :n] == plan.policy).all()
    assert (other.greedy_actions[:, :n].sum(-1) == plan.greedy_actions.sum(-1)).all()
    assert (other.error_bounds[:, :n] <= 2 * plan.error_bounds.max()).all()


def test_a_large_model_with_a_penalty_that_cannot_be_reached():
    random, n = np.random.default_rng(0), 40_000
    to, pay = random.integers(n, size=(n + 1, 3, 3)), random.random((n + 1, 3, 1))
    to[n] = n
    plain = dp.solve(MDP.from_outcomes(1 / 3, to, pay), horizon=12)
    values = np.zeros(n + 1, np.longdouble)
    for _ in range(12):
        values = (pay + values[to]).mean(axis=2).max(axis=1)
    assert (np.abs(plain.values[0] - values) <= plain.error_bounds[0]).all()
    pay[n] = -1e15
    plan = dp.solve(MDP.from_outcomes(1 / 3, to, pay), horizon=12)
    for name in "values", "policy", "error_bounds", "greedy_actions":
        assert (getattr(plan, name)[:, :n] == getattr(plain, name)[:, :n]).all()


def test_the_unit_leaves_the_plan_for_a_wet_room_as_it_is():
    room, policies = Room.random(120, 120, obstacle_share=0.15, seed=0), []
    for unit in 1, 1e-12, 1e12:
        pay = {"rubbish_reward": 3 * unit, "charger_reward": unit, "obstacle_reward": -10 * unit}
        env = gym.make("SweepRobotStochastic-v0", layout=room, **pay)
        policies.append(dp.solve(env, horizon=300).policy)
    assert (policies[0] == policies[1:]).all()


def test_what_all_values_share_costs_no_accuracy():
    table = [[[(0.25, 0, 1000.1, False), (0.75, 1, 1000.3, False)]], [[(1.0, 0, 999.7, False)]]]
    plan = dp.solve(table, horizon=1500, tol=1e-6)
    assert_within(plan.values[0], oracle.horizon_values(table, 1, 1500)[0], plan.error_bounds[0])


@pytest.mark.parametrize("seed", range(5))
def test_a_firm_lake_is_crossed_by_a_shortest_way(seed, either_path):
    env = gym.make("FrozenLake-v1", desc=generate_random_map(9, 0.7, seed), is_slippery=False)
    shortest = 1 - np.log2(dp.solve(env, gamma=0.5, tol=1e-14).values[0])
    for plan in dp.solve(env, horizon=100), dp.solve(env):
        (episode,) = dp.rollout(env, plan)
        assert (len(episode.actions), episode.total_reward) == (round(shortest), 1)


@pytest.mark.parametrize(("step", "prize", "pit"), [(-1, 0, -100), (0, 1, 0), (0, 1, -1)])
@pytest.mark.parametrize("gamma", [0.1, 0.8])
def test_the_graph_decides_where_values_saturate_or_underflow(step, prize, pit, gamma, either_path):
    n = 400
    table = [
        [
            [(1.0, s, pit, True)],
            [(1.0, s, step, False)],
            [(1.0, max(s - 1, 0), step, False)],
            [(1.0, min(s + 1, n - 1), prize if s == n - 1 else step, s == n - 1)],
        ]
        for s in range(n)
    ]
    plan = dp.solve(table, gamma=gamma, horizon=n + 50)
    assert [plan(s, s) for s in range(n)] == [3] * n


def test_one_time_step_is_a_solution_of_its_own():
    plan = dp.solve("FrozenLake-v1", horizon=9)
    now = plan.at(4)
    assert now.horizon is None
    for name in "values", "q_values", "policy", "error_bounds", "optimal_actions", "next_values":
        assert (getattr(now, name) == getattr(plan, name)[4]).all()
    assert (now.next_values == plan.values[5]).all()


def test_the_steps_of_iterate_stay_as_they_were():
    steps = list(dp.iterate("FrozenLake-v1", horizon=7))
    for count, step in enumerate(steps, 1):
        alone = dp.solve("FrozenLake-v1", horizon=count)
        assert (step.values == alone.values).all()
        assert (step.policy == alone.policy).all()
        assert step.converged == (count == 7)

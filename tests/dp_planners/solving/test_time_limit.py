"""A time limit is part of the problem."""

import math
import pickle
import tracemalloc
from fractions import Fraction

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.envs.toy_text.frozen_lake import generate_random_map
from gymnasium.wrappers import TimeLimit

import dp_planners as dp
from dp_envs import MDP, TabularEnv
from dp_planners.cli import main
from tests import oracle
from tests.toy_text import TAXI

WAIT_OR_LEAVE = [[[(1.0, 0, 1, False)], [(1.0, 0, 5, True)]]]


def limited(table, limit):
    return TimeLimit(TabularEnv(MDP.from_table(table, start=0)), limit)


def by_a_plain_loop(mdp, limit):
    values = np.zeros(mdp.n_states, np.longdouble)
    moves = np.zeros((mdp.n_states, mdp.n_actions, mdp.n_states), np.longdouble)
    rewards = np.where(mdp.action_mask, 0, -np.inf).astype(np.longdouble)
    for state, action in np.argwhere(mdp.action_mask).tolist():
        total = sum(np.longdouble(outcome[0]) for outcome in mdp.P[state][action])
        for chance, there, reward, ends in mdp.P[state][action]:
            moves[state, action, there] += chance / total * (not ends)
            rewards[state, action] += chance / total * reward
    for _ in range(limit):
        values = (rewards + moves @ values).max(axis=1)
    return values


def room(size):
    return ["." * (size - 1) + "S", *["." * size] * (size - 2), "R" + "." * (size - 1)]


@pytest.mark.parametrize("seed", range(30))
def test_the_plan_is_the_exact_optimum_within_the_limit(seed, either_path):
    table, limit = oracle.random_table(np.random.default_rng(seed)), [3, 12, 70][seed % 3]
    env, true = limited(table, limit), oracle.horizon_values(table, 1, limit)
    plan = dp.solve(env)
    assert (plan.time_limit, plan.horizon, plan.converged) == (limit, None, True)
    for t in 0, 1, limit - 1:
        now = plan.at(t)
        for value, exact, bound in zip(now.values, true[t], now.error_bounds, strict=True):
            assert abs(Fraction(value) - exact) <= bound <= 1e-6
        assert now.policy.tolist() == [plan(state, t) for state in range(len(table))]
    assert dp.score(env, plan).regret == 0
    actions = [[plan(state, t) for state in range(len(table))] for t in range(limit)]
    if np.shape(actions) != plan.q_values.shape:
        assert dp.evaluate(table, actions, horizon=limit).values[0] == pytest.approx(
            plan.values, abs=1e-8
        )


@pytest.mark.parametrize("seed", range(60))
def test_a_long_limit_whether_or_not_it_matters(seed):
    table = oracle.random_table(np.random.default_rng(seed), ending=[0.15, 0.4][seed % 2])
    env = limited(table, 1500)
    plan = dp.solve(env)
    assert (np.abs(plan.values - by_a_plain_loop(plan.mdp, 1500)) <= plan.error_bounds).all()
    assert dp.score(env, plan).regret == 0
    uniform = dp.score(env, "uniform")
    assert uniform.state_regrets.sum() == pytest.approx(uniform.regret, rel=1e-6, abs=1e-6)


def test_a_prize_whose_bill_comes_after_the_limit():
    table = [[[(1.0, 0, 0, False)], [(1.0, 1, 1, False)]], [[(1.0, 1, -2, True)]]]
    env = limited(table, 5000)
    plan = dp.solve(env)
    assert plan.values.tolist() == [1, -2]
    assert plan.iterations < 10
    assert dp.rollout(env, plan)[0].total_reward == 1


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("FrozenLake-v1", {}),
        ("FrozenLake8x8-v1", {"is_slippery": False}),
        ("FrozenLake-v1", {"desc": generate_random_map(100, 0.99, 1)}),
        (TAXI, {}),
        ("CliffWalkingSlippery-v1", {}),
    ],
)
def test_a_limit_that_changes_nothing_takes_no_induction(name, options):
    if name not in gym.registry:
        name, options = "CliffWalking-v0", {"is_slippery": True}
    env = gym.make(name, max_episode_steps=10**9, **options)
    plan = dp.solve(env)
    assert plan.time_limit == 10**9
    assert plan.error_bound <= 1e-6
    assert plan.values == pytest.approx(dp.solve(env, "policy_iteration").values, abs=2e-6)
    assert dp.score(env, plan).regret == 0
    assert not dp.rollout(env, plan, seed=0)[0].truncated
    assert plan(0, 10**8) == plan(0)


def test_a_limit_that_matters_and_cannot_fit_is_refused():
    with pytest.raises(ValueError, match=r"time limit of 1,000,000,000 .* gamma"):
        dp.solve(limited(WAIT_OR_LEAVE, 10**9))


def test_every_way_of_playing_follows_the_clock():
    env = limited(WAIT_OR_LEAVE, 4)
    plan = pickle.loads(pickle.dumps(dp.solve(env)))
    assert (plan.values.tolist(), plan.policy.tolist(), plan(0)) == ([8], [0], 0)
    assert [plan(0, t) for t in range(5)] == [0, 0, 0, 1, 0]
    assert [plan.value_of(0, t) for t in range(4)] == [8, 7, 6, 5]
    assert dp.rollout(env, plan)[0].rewards == [1, 1, 1, 5]
    assert dp.rollout(limited(WAIT_OR_LEAVE, 2), plan)[0].rewards == [1, 5]
    assert dp.score(limited(WAIT_OR_LEAVE, 9), plan).expected_return == 9
    assert dp.evaluate(env, plan, horizon=4).values[0] == 8
    state, actions = None, []
    for t in range(4):
        action, state = plan.predict(np.array([0, 0]), state, [t == 0, t in (0, 2)])
        actions.append(action.tolist())
    assert actions == [[0, 0], [0, 0], [0, 0], [1, 0]]


def test_frozen_lake():
    env = gym.make("FrozenLake8x8-v1")
    plan = dp.solve(env)
    assert (
        plan.expected_return
        == pytest.approx(0.913220, abs=1e-6)
        == dp.score(env, plan).expected_return
    )
    assert 0.88 < dp.score(env, plan.policy).expected_return < 0.913
    assert dp.score(env, plan.predict).regret == pytest.approx(dp.score(env, plan.policy).regret)
    assert (
        dp.solve(env, initial_values=np.ones(64), max_iterations=500).values == plan.values
    ).all()
    assert not dp.solve(env, max_iterations=5).converged


def test_a_gamma_a_named_planner_or_a_study_sets_the_limit_aside():
    env = gym.make("FrozenLake-v1")
    solutions = [
        dp.solve(env, gamma=1),
        dp.solve(env, "value_iteration"),
        list(dp.iterate(env))[-1],
        dp.evaluate(env, dp.solve(env, gamma=1)),
        dp.compare(env, "auto")[0].solution,
    ]
    for solution in solutions:
        assert (solution.time_limit, solution.values[0]) == (None, pytest.approx(14 / 17, abs=1e-6))
    assert dp.solve("Dice18-v0").time_limit is None


def test_a_patient_gambler_is_not_cut_off():
    env = gym.make("CoinGambler-v0", win_probability=0.51)
    assert dp.score(env, dp.solve(env)).expected_return == pytest.approx(1 / (1 + (49 / 51) ** 50))


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("FrozenLake8x8-v1", "0.913220 (within the time limit of 200 steps)"),
        ("FrozenLake8x8-v1 --gamma 1", "1.000000 (with no time limit)"),
        ("FrozenLake-v1 --horizon 100", "0.744190 (over 100 steps)"),
        ("SweepRobot-v0", "(discounted, with no time limit)"),
        ("Dice18-v0 --planner value_iteration --max-iterations 1", "has not converged)"),
    ],
)
def test_a_printed_return_says_what_it_is(arguments, words, capsys):
    assert main(["solve", *arguments.split()]) == 0
    assert words in capsys.readouterr().out


def test_with_no_known_start_no_return_is_printed():
    assert "Expected return" not in dp.describe(dp.solve(WAIT_OR_LEAVE, gamma=0.5))


@pytest.mark.parametrize(
    ("more", "steps"), [([], "118"), (["--set", "max_episode_steps=100"], "100")]
)
def test_the_command_gives_time_to_cross_a_large_room(more, steps, capsys, monkeypatch):
    monkeypatch.setattr("dp_envs.rendering.has_display", lambda: False)
    layout = f"layout={room(60)}"
    assert main(["play", "SweepRobot-v0", "--set", layout, "--gamma", "0.99", *more]) == 0
    assert capsys.readouterr().out.splitlines()[2].split()[1] == steps


def test_so_does_play_and_the_callers_limit_stays(tmp_path):
    env = gym.make("SweepRobot-v0", layout=["R" + "." * 101 + "S"], gamma=0.99)
    (episode,) = dp.play(env, record=tmp_path / "long.gif")
    assert (len(episode.actions), episode.truncated) == (102, False)
    assert dp.rollout(env, dp.solve(env))[0].truncated


def test_a_score_keeps_no_values_for_later_steps():
    peaks = []
    for limit in 10, 10, 500:
        env = gym.make("SweepRobotStochastic-v0", layout=room(100), max_episode_steps=limit)
        tracemalloc.start()
        assert math.isfinite(dp.score(env, "uniform").regret)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < 2 * peaks[1]

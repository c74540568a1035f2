"""The forms of epsilon-soft planning that models with many actions get."""

import tracemalloc

import gymnasium as gym
import numpy as np
import oracle
import pytest

import dp_planners as dp
from dp_envs import MDP
from dp_planners.operators import exploration


@pytest.fixture
def as_if_wide(monkeypatch):
    monkeypatch.setattr(exploration, "MOST_GROWTH_TO_LIST", 0)
    monkeypatch.setattr(exploration, "MOST_ENTRIES_TO_LIST_ANYHOW", 0)


@pytest.mark.parametrize("gamma", [0, 0.9, 1])
@pytest.mark.parametrize("epsilon", [0.25, 1])
def test_it_agrees_with_the_oracle(gamma, epsilon, as_if_wide, either_path):
    for seed in range(40):
        table = oracle.random_table(np.random.default_rng(seed))
        planner = dp.PolicyIteration(epsilon=epsilon, on="vq"[seed % 4 == 0])
        try:
            true = oracle.optimal_values(table, gamma, epsilon=epsilon)
        except oracle.Gains:
            with pytest.raises(dp.UnboundedError):
                dp.solve(table, planner, gamma=gamma)
        except oracle.Cancels:
            continue
        else:
            plan = dp.solve(table, planner, gamma=gamma)
            for value, exact, bound in zip(plan.values, true, plan.error_bounds, strict=True):
                assert oracle.error([value], [exact]) <= bound <= 1e-6, seed
            earned = dp.evaluate(table, plan.action_probabilities, gamma=gamma)
            assert earned.values == pytest.approx(plan.values, abs=4e-6), seed


@pytest.mark.parametrize("gamma", [0.9, 1])
def test_many_actions_agree_with_a_plain_loop(gamma):
    random = np.random.default_rng(0)
    to, pay = random.integers(200, size=(200, 100, 3)), random.normal(size=(200, 100, 1))
    chances, ends = np.array([0.3, 0.5, 0.2]), np.array([False, False, True])
    values = np.zeros(200)
    for _ in range(150):
        q = (pay + gamma * values[to] * ~ends) @ chances
        values = 0.9 * q.max(axis=1) + 0.1 * q.mean(axis=1)
    mdp = MDP.from_outcomes(chances, to, pay, ends)
    plan = dp.solve(mdp, dp.PolicyIteration(epsilon=0.1), gamma=gamma)
    assert plan.values == pytest.approx(values, abs=1e-6)
    assert plan.q_values == pytest.approx(q, abs=1e-6)
    assert plan.policy.tolist() == q.argmax(axis=1).tolist()


@pytest.mark.parametrize("gamma", [0.9, 1])
def test_memory_grows_as_the_model_does(gamma):
    def peak(goal):
        env = gym.make("CoinGambler-v0", goal=goal)
        tracemalloc.start()
        dp.solve(env, dp.PolicyIteration(epsilon=0.1), gamma=gamma)
        _, most = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return most

    peak(600)  # Loads the kernels.
    assert peak(600) < 5 * peak(300)

"""Accuracy belongs to each state: models large enough for the kernels, against plain NumPy."""

from functools import cache
from itertools import product

import numpy as np
import pytest

import dp_planners as dp
from dp_envs import MDP
from dp_planners.operators import jit

# The linear program is slow on a model with no structure.
SIZES = dict.fromkeys(dp.planner_names(), 1500) | {"auto": 8000, "linear_program": 250}
every_setting = pytest.mark.parametrize(("planner", "gamma"), list(product(SIZES, [0.8, 1.0])))


@pytest.fixture(autouse=True)
def compiled(monkeypatch, as_in_a_fresh_process):
    monkeypatch.setattr(jit, "patience", 0.0)


def random_arrays(n_states):
    """Each action has three successors, and ends the episode one time in five."""
    rng, shape = np.random.default_rng(n_states), (n_states, 3, 4)
    probabilities = np.full(shape, 0.2)
    probabilities[..., :3] = 0.8 * rng.dirichlet(np.ones(3), shape[:2])
    ends = np.broadcast_to([False, False, False, True], shape)
    return probabilities, rng.integers(n_states, size=shape), rng.random(shape), ends


def optimal(arrays, gamma):
    """Values and policy, by enough sweeps to leave only rounding: 0.8 ** 200 is 4e-20."""
    probabilities, targets, rewards, ends = arrays
    pay, weights = (probabilities * rewards).sum(axis=2), gamma * probabilities * ~ends
    values = np.zeros(len(pay))
    for _ in range(200):
        q = pay + np.einsum("sak,sak->sa", weights, values[targets])
        values = q.max(axis=1)
    return values, q.argmax(axis=1)


@cache
def plain_answer(n_states, gamma):
    return optimal(random_arrays(n_states), gamma)


def assert_accurate(plan, true, policy):
    """No reward on the plan's way is negative, so each state's scale is its value."""
    values, bounds = plan.values[: len(true)], plan.error_bounds[: len(true)]
    assert plan.converged
    assert (np.abs(values - true) <= bounds + 1e-14 * true).all()
    assert (bounds <= np.maximum(np.minimum(1e-6, 1e-6 * true), 1e-9 * true)).all()
    np.testing.assert_array_equal(plan.policy[: len(true)], policy)


@pytest.mark.parametrize("unit", [1e-12, 1, 1e12])
@every_setting
def test_the_unit_of_the_rewards_changes_nothing(planner, gamma, unit):
    probabilities, targets, rewards, ends = random_arrays(SIZES[planner])
    true, policy = plain_answer(SIZES[planner], gamma)
    mdp = MDP.from_outcomes(probabilities, targets, unit * rewards, ends)
    assert_accurate(dp.solve(mdp, planner, gamma=gamma), unit * true, policy)


@every_setting
def test_a_state_and_an_action_that_are_never_met_change_nothing(planner, gamma):
    pit = SIZES[planner]
    probabilities, targets, rewards, ends = (
        np.pad(array, [(0, 1), (0, 2), (0, 0)], "edge") for array in random_arrays(pit)
    )
    targets[:, 3] = targets[pit] = pit
    rewards[:, 4] = rewards[pit] = -1e15
    plan = dp.solve(MDP.from_outcomes(probabilities, targets, rewards, ends), planner, gamma=gamma)
    assert_accurate(plan, *plain_answer(pit, gamma))
    assert plan.values[pit] == pytest.approx(-1e15 / (1 - 0.8 * gamma), rel=1e-9)


@every_setting
def test_a_rare_failure_keeps_its_digits_beside_a_large_prize(planner, gamma):
    probabilities, targets, rewards, ends = random_arrays(SIZES[planner])
    half = len(targets) // 2
    # The halves never meet. In the first, the ending is a failure, which counts 1, and is rare.
    targets = targets % half + half * (np.arange(2 * half) >= half)[:, None, None]
    probabilities, targets, rewards, ends = (
        np.pad(array, [(0, 0), (0, 0), (0, 1)], "edge")
        for array in (probabilities, targets, 1e6 * rewards, ends)
    )
    probabilities[..., 4] = 4e-10 * np.random.default_rng(0).random((2 * half, 3))
    probabilities[..., 3] -= probabilities[..., 4]
    rewards[:half] = [0, 0, 0, 0, 1]
    arrays = probabilities, targets, rewards, ends
    true, policy = optimal(arrays, gamma)
    assert true[:half].max() < 2e-9
    assert_accurate(dp.solve(MDP.from_outcomes(*arrays), planner, gamma=gamma), true, policy)


@pytest.mark.parametrize("planner", ["auto", "value_iteration"])
@pytest.mark.parametrize("seed", range(3))
def test_where_tiny_costs_can_be_avoided_for_ever_the_value_is_zero(seed, planner):
    rng = np.random.default_rng(seed)
    targets = (np.arange(150)[:, None, None] + rng.integers(-2, 3, (150, 3, 2))).clip(0, 149)
    costs, free = rng.integers(0, 2, (150, 3, 1)), np.ones(150, bool)
    for _ in range(150):
        free = ((costs == 0) & free[targets]).all(axis=2).any(axis=1)
    plan = dp.solve(MDP.from_outcomes(0.5, targets, -1e-12 * costs), planner, gamma=0.999)
    assert 0 < free.sum() < 150
    assert (np.abs(plan.values) <= 1e-300).tolist() == free.tolist()


@pytest.mark.parametrize("trap", ["ending state", "passing state", "action"])
def test_a_penalty_that_is_never_met_changes_nothing_where_going_round_costs(trap):
    rng, pit = np.random.default_rng(0), 4000
    targets = np.arange(pit + 1)[:, None, None] + rng.integers(-2, 3, (pit + 1, 3, 4))
    targets, ends = targets.clip(0, pit - 1), rng.random(targets.shape) < 0.002
    rewards = -1.0 * rng.integers(0, 2, (pit + 1, 3, 1))
    plain = dp.solve(MDP.from_outcomes(0.25, targets[:, :2], rewards[:, :2], ends[:, :2]), gamma=1)
    ends[:, 2], ends[pit], rewards[pit] = False, trap == "ending state", -1e15
    targets[:, 2], rewards[:pit, 2] = (pit, 0) if "state" in trap else (targets[:, 1], -1e15)
    plan = dp.solve(MDP.from_outcomes(0.25, targets, rewards, ends), gamma=1)
    # A state that would else lose for ever does take the way through the pit.
    safe = np.flatnonzero(plain.values[:pit] > -np.inf)
    assert len(safe) > 0.9 * pit
    assert plan.error_bounds[safe].max() <= 1e-6
    assert plan.values[safe] == pytest.approx(plain.values[safe], abs=2e-6)

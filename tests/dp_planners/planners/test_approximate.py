import gymnasium as gym
import numpy as np
import pytest

import dp_planners as dp
from dp_envs import ENV_IDS, MDP, state_features


def two_states(gamma):
    """Both states lead to the second. With features (1, 2), a fit scales errors by 1.2 gamma."""
    return MDP.from_arrays([[[0, 1], [0, 1]]], [[1.0], [1.0]], gamma=gamma)


@pytest.mark.parametrize("env_id", ENV_IDS)
def test_one_parameter_for_each_state_is_exact(env_id):
    exact = dp.solve(env_id).values
    states = np.arange(len(exact))
    for planner in (
        dp.StateAggregation(states),
        dp.FittedValueIteration(np.diag(10.0 ** (states % 20))),
    ):
        solution = dp.solve(env_id, planner)
        assert solution.converged
        assert solution.values == pytest.approx(exact, abs=2e-6)


@pytest.mark.parametrize(
    ("env_id", "gamma"), [*((each, 0.8) for each in ENV_IDS), ("Dice18-v0", 1)]
)
def test_the_bound_covers_the_error(env_id, gamma):
    exact = dp.solve(env_id, gamma=gamma, tol=1e-9).values
    features = state_features(gym.make(env_id))
    features = np.column_stack((np.ones(len(exact)), features, features**2))
    for planner in (dp.StateAggregation(lambda s: s // 3), dp.FittedValueIteration(features)):
        solution = dp.solve(env_id, planner, gamma=gamma)
        assert not solution.converged
        assert 1e-3 < np.abs(solution.values - exact).max() <= solution.error_bound
        assert solution.error_bound < np.inf or solution.gamma == 1


@pytest.mark.parametrize("gamma", [0.5, 0.999])
def test_a_group_gets_the_mean_of_its_states(gamma):
    loops = MDP.from_arrays([np.eye(3)], [[1.0], [3.0], [7.0]], gamma=gamma)
    solution = dp.solve(loops, dp.StateAggregation(["pair", "pair", ("alone",)]))
    assert solution.values == pytest.approx(np.array([2, 2, 7]) / (1 - gamma), abs=1e-5)


def test_a_fit_settles_at_the_projected_fixed_point_even_with_redundant_features():
    weight = 0.6 / (1 - 1.2 * 0.8)
    solution = dp.solve(two_states(0.8), dp.FittedValueIteration([[1, 3, 0], [2, 6, 0]]))
    assert solution.values == pytest.approx([weight, 2 * weight], abs=1e-4)


@pytest.mark.parametrize("gamma", [0.99, 0.834, 5 / 6])
def test_divergence_raises_however_slow(gamma):
    with pytest.raises(dp.NotConvergedError, match="diverges") as raised:
        dp.solve(two_states(gamma), dp.FittedValueIteration([1, 2]))
    last = raised.value.solution
    assert np.abs(last.values - 1 / (1 - gamma)).max() <= last.error_bound


@pytest.mark.parametrize(
    ("planner", "message"),
    [
        (dp.StateAggregation([0]), "each of 2 states"),
        (dp.StateAggregation(np.eye(2)), "one label for each state"),
        (dp.StateAggregation(2), "one label for each state"),
        (dp.FittedValueIteration(np.ones((3, 1))), "each of the 2 states"),
        (dp.FittedValueIteration([1, np.nan]), "state 1 has nan"),
    ],
)
def test_bad_input_is_refused(planner, message):
    with pytest.raises(ValueError, match=message):
        dp.solve(two_states(0.5), planner)

import gymnasium as gym
import numpy as np
import pytest

import dp_planners as dp
from dp_envs import MDP, FeatureObservation, Move, TabularEnv


def test_q_learning_finds_the_optimal_q_values_while_acting_at_random():
    env = FeatureObservation(gym.make("SweepRobot-v0", strict=True, max_episode_steps=5))
    learner = dp.QLearning(env, learning_rate=1, epsilon=1, seed=0).learn(5000)
    starts = env.unwrapped.initial_state_distrib > 0
    assert learner.q_values[starts] == pytest.approx(dp.solve(env).q_values[starts], abs=1e-6)
    assert dp.score(gym.make("SweepRobot-v0"), learner).regret == 0


def test_sarsa_finds_the_q_values_of_the_policy_that_it_follows():
    # One state, in which an action pays 0 or 1: at random that is worth 0.5 / (1 - 0.5).
    bandit = MDP.from_arrays(np.ones((2, 1, 1)), [[0.0, 1.0]], gamma=0.5)
    options = {"epsilon": 1, "learning_rate": lambda tries: 2 / (1 + tries), "seed": 0}
    assert dp.Sarsa(bandit, **options).learn(5000).q_values[0] == pytest.approx(
        (0.5, 1.5), abs=0.03
    )
    assert dp.QLearning(bandit, **options).learn(5000).q_values[0] == pytest.approx(
        (1, 2), abs=0.03
    )


@pytest.mark.parametrize("kind", [dp.QLearning, dp.Sarsa])
def test_a_right_plan_is_a_fixed_point_and_is_left_unchanged(kind):
    plan = dp.solve("SweepRobot-v0", tol=1e-12)
    learner = kind("SweepRobot-v0", initial_q=plan, epsilon=0, seed=0).learn(500)
    assert learner.q_values == pytest.approx(plan.q_values)
    before = plan.q_values.copy()
    kind("SweepRobotStochastic-v0", initial_q=plan, seed=0).learn(500)
    assert np.array_equal(plan.q_values, before)


def test_learning_in_parts_repeats_learning_at_once():
    def learned(seed, *parts):
        learner = dp.Sarsa("SweepRobotStochastic-v0", seed=seed)
        return [learner.learn(steps) for steps in parts][-1].q_values.tolist()

    assert learned(0, 300) == learned(0, 1, 150, 149) != learned(1, 300)


def test_an_action_that_the_plan_ruled_out_can_still_be_learned():
    bandit = TabularEnv(MDP.from_table([[[(1, 0, 1, True)], [(1, 0, 2, True)]]]))
    learner = dp.QLearning(bandit, initial_q=[[1, -np.inf]], learning_rate=1, seed=0)
    assert learner.policy == [0]
    assert learner.learn(200).q_values.tolist() == [[1, 2]]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"initial_q": np.zeros(25)}, "initial_q must have shape"),
        ({"initial_q": np.full((25, 4), np.nan)}, "finite"),
        ({"initial_q": dp.solve("SweepRobot-v0", horizon=2)}, "without a horizon"),
        ({"epsilon": 2}, "epsilon"),
        ({"learning_rate": -1}, "learning_rate"),
        ({"env": "CartPole-v1"}, "numbered from 0"),
    ],
)
def test_bad_input_is_refused(options, message):
    with pytest.raises(ValueError, match=message):
        dp.QLearning(**{"env": "SweepRobot-v0"} | options)


@pytest.mark.parametrize("max_steps", [None, 2])
def test_demonstrations_hold_each_step_as_the_wrappers_show_it(max_steps):
    env = FeatureObservation(gym.make("SweepRobot-v0", layout="S..R"), np.arange(4))
    shown = dp.demonstrations(env, dp.solve(env), episodes=2, max_steps=max_steps)
    length = max_steps or 3
    last = [False] * (length - 1) + [True]
    assert shown.observations.tolist() == [[0], [1], [2]][:length] * 2
    assert np.array_equal(shown.next_observations, shown.observations + 1)
    assert shown.actions.tolist() == [Move.RIGHT] * length * 2
    assert shown.rewards.tolist() == [0, 0, 3][:length] * 2
    assert (shown.truncated if max_steps else shown.terminated).tolist() == last * 2
    assert not (shown.terminated & shown.truncated).any()

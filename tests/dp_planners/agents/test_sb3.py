"""Real Stable-Baselines3 models. Skipped without the `train` extra."""

import csv

import gymnasium as gym
import numpy as np
import pytest

import dp_planners as dp
from dp_envs import ENV_IDS, FeatureObservation, PotentialShaping

sb3 = pytest.importorskip("stable_baselines3")
contrib = pytest.importorskip("sb3_contrib")
torch = pytest.importorskip("torch")

from stable_baselines3.common import env_checker, env_util, evaluation, logger, vec_env  # noqa: E402
from stable_baselines3.common.monitor import Monitor  # noqa: E402

from dp_planners.agents.sb3 import RegretCallback  # noqa: E402

ROBOT = "SweepRobotStochastic-v0"
torch.set_num_threads(1)


@pytest.mark.parametrize("env_id", ENV_IDS)
def test_environments_pass_its_checks(env_id):
    env = gym.make(env_id)
    env_checker.check_env(env)
    env_checker.check_env(PotentialShaping(FeatureObservation(env), dp.solve(env)))


@pytest.mark.parametrize("algorithm", [sb3.DQN, sb3.PPO])
def test_a_model_scores_as_the_table_of_its_answers(algorithm):
    env = Monitor(FeatureObservation(gym.make(ROBOT)))
    model = algorithm("MlpPolicy", env, seed=0)
    cells = np.array([divmod(state, 5) for state in range(25)], np.float32) / 4
    table = [int(model.predict(cell, deterministic=True)[0]) for cell in cells]
    assert dp.score(env, model).regret == dp.score(ROBOT, table).regret
    assert dp.rollout(env, model, seed=0) == dp.rollout(ROBOT, table, seed=0)


def test_maskable_ppo_never_acts_illegally():
    env = gym.make("CoinGambler-v0")
    model = contrib.MaskablePPO("MlpPolicy", env, n_steps=64, seed=0).learn(64)
    assert dp.score(env, model).illegal_rate == 0
    assert dp.score(env, lambda state: model.predict(state, deterministic=True)).illegal_rate > 0


def test_an_agent_may_answer_with_tensors():
    logits = torch.randn(25, 4, requires_grad=True, generator=torch.Generator().manual_seed(0))
    for answers in (logits.argmax(dim=1), logits.softmax(dim=1)):
        expected = dp.score(ROBOT, answers.detach().numpy()).regret
        assert dp.score(ROBOT, answers).regret == expected
        assert dp.score(ROBOT, lambda state, answers=answers: answers[state]).regret == expected
        assert dp.rollout(ROBOT, lambda state, answers=answers: answers[state], seed=0)[0].actions


def test_the_callback_logs_the_regret_as_ppo_learns(tmp_path):
    envs = env_util.make_vec_env(ROBOT, n_envs=4, seed=0)
    model = sb3.PPO("MlpPolicy", envs, n_steps=64, gamma=0.8, learning_rate=3e-3, seed=0)
    model.set_logger(logger.configure(str(tmp_path), ["csv"]))
    callback = RegretCallback(ROBOT, every=512)
    model.learn(2048, callback=callback)
    model.logger.close()
    first, *_, last = callback.history
    assert [each.steps for each in callback.history] == [0, 512, 1024, 1536, 2048]
    assert last.regret == dp.score(ROBOT, model).regret < first.regret / 2
    rows = list(csv.DictReader((tmp_path / "progress.csv").read_text().splitlines()))
    assert float(rows[-1]["exact/regret"]) == last.regret


def test_the_callback_refuses_observations_that_drift():
    env = FeatureObservation(gym.make(ROBOT))
    model = sb3.PPO("MlpPolicy", vec_env.VecNormalize(vec_env.DummyVecEnv([lambda: env])))
    with pytest.raises(ValueError, match="VecNormalize"):
        model.learn(1, callback=RegretCallback(env))


@pytest.mark.parametrize("horizon", [None, 100])
def test_a_plan_stands_in_for_a_model(horizon):
    plan = dp.solve("FrozenLake-v1", horizon=horizon)
    envs = env_util.make_vec_env("FrozenLake-v1", n_envs=8, seed=0)
    mean, _ = evaluation.evaluate_policy(plan, envs, n_eval_episodes=400)
    assert mean == pytest.approx(0.744, abs=0.07)

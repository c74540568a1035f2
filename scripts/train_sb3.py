"""Train Stable-Baselines3's agents, and plot their exact regret against steps.

Needs the `train` extra.
"""

import argparse

import gymnasium as gym
import torch
from matplotlib.figure import Figure
from sb3_contrib import MaskablePPO
from stable_baselines3 import DQN, PPO
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.env_checker import check_env

from dp_envs import FeatureObservation
from dp_planners.agents.sb3 import Checkpoint, RegretCallback

ON_POLICY = {"n_steps": 512, "batch_size": 128, "learning_rate": 1e-3, "ent_coef": 0.01}
OFF_POLICY = {"learning_rate": 5e-4, "target_update_interval": 250, "exploration_fraction": 0.5}
ALGORITHMS: dict[str, tuple[type[BaseAlgorithm], dict[str, float]]] = {
    "DQN": (DQN, OFF_POLICY),
    "PPO": (PPO, ON_POLICY),
    "MaskablePPO": (MaskablePPO, ON_POLICY),
}


def train(name: str, env: gym.Env, steps: int, seed: int) -> list[Checkpoint]:
    check_env(env)
    algorithm, settings = ALGORITHMS[name]
    model = algorithm("MlpPolicy", env, gamma=env.unwrapped.gamma, seed=seed, **settings)
    callback = RegretCallback(env, every=max(steps // 60, 1))
    model.learn(steps, callback=callback)
    return callback.history


def plot(histories: dict[str, list[Checkpoint]], title: str, path: str) -> None:
    figure = Figure(figsize=(7, 4), layout="constrained")
    axes = figure.subplots()
    for name, history in histories.items():
        axes.plot([each.steps for each in history], [each.regret for each in history], label=name)
    margin = 0.05 * abs(history[0].optimal_return)
    axes.axhline(margin, color="grey", linestyle=":", label="5% of the optimal return")
    axes.set_yscale("symlog", linthresh=margin / 50)
    axes.set(title=title, xlabel="Steps", ylabel="Exact regret", ylim=(-margin / 500, None))
    axes.legend()
    figure.savefig(path, dpi=120)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--env", default="SweepRobotStochastic-v0")
    parser.add_argument("--features", action="store_true", help="in place of one-hot states")
    parser.add_argument("--algorithms", nargs="+", choices=ALGORITHMS, default=list(ALGORITHMS))
    parser.add_argument("--steps", type=int, default=30_000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--plot", default="regret.png")
    args = parser.parse_args()

    torch.set_num_threads(1)
    histories = {}
    for name in args.algorithms:
        env = FeatureObservation(gym.make(args.env)) if args.features else gym.make(args.env)
        histories[name] = train(name, env, args.steps, args.seed)
        last = histories[name][-1]
        print(
            f"{name}: return {last.expected_return:.4f} of {last.optimal_return:.4f} after "
            f"{last.steps:,} steps, regret {last.regret / abs(last.optimal_return):.2%}, "
            f"illegal steps {last.illegal_rate:.2%}"
        )
    plot(histories, args.env, args.plot)


if __name__ == "__main__":
    main()

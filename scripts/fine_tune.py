"""Plan on a dry floor, then fine-tune with Q-learning on a wet one that the plan did not know."""

import argparse
from typing import Any

import gymnasium as gym
import numpy as np
from tabulate import tabulate

import dp_planners as dp

CHECKPOINTS = 100
LOW_REGRET = 0.01
"""As a share of the optimal return."""


def learning_rate(tries: int) -> float:
    return 5 / (20 + tries)


def regret_curve(env: gym.Env, initial_q: Any, steps: int, seed: int) -> list[float]:
    scorer = dp.Scorer(env)
    learner = dp.QLearning(
        env, initial_q=initial_q, learning_rate=learning_rate, epsilon=0.2, seed=seed
    )
    regrets = [scorer(learner).regret]
    for _ in range(CHECKPOINTS):
        regrets.append(scorer(learner.learn(steps // CHECKPOINTS)).regret)
    return regrets


def plot(steps: np.ndarray, curves: dict[str, np.ndarray], target: float, path: str) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(7, 4), layout="constrained")
    axes = figure.subplots()
    for name, regrets in curves.items():
        low, median, high = np.percentile(regrets, (25, 50, 75), axis=0)
        axes.plot(steps, median, label=name)
        axes.fill_between(steps, low, high, alpha=0.2)
    axes.axhline(target, color="grey", linestyle=":", label=f"{LOW_REGRET:.0%} of the optimum")
    axes.set_yscale("symlog", linthresh=target / 10)
    title = f"Q-learning on a wet floor: median and quartiles of {len(regrets)} seeds"
    axes.set(title=title, xlabel="Steps", ylabel="Exact regret", ylim=(0, None))
    axes.legend()
    figure.savefig(path, dpi=120)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--floor", nargs=3, type=float, default=(0.6, 0.1, 0.3), metavar=("MOVE", "STAY", "SKID")
    )
    parser.add_argument("--steps", type=int, default=40_000)
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--plot", help="a file for the picture, which needs matplotlib")
    args = parser.parse_args()

    plan = dp.solve("SweepRobot-v0")
    move, stay, skid = args.floor
    wet = gym.make(
        "SweepRobot-v0", move_probability=move, stay_probability=stay, skid_probability=skid
    )
    changed = ~(plan.optimal_actions & dp.solve(wet).optimal_actions).any(axis=1)
    before = dp.score(wet, plan)
    print(f"No best dry move is still best in states {np.flatnonzero(changed).tolist()}.")
    print(f"The dry plan earns {before.expected_return:.4f} of {before.optimal_return:.4f}.\n")

    curves = {
        name: np.array([regret_curve(wet, start, args.steps, seed) for seed in range(args.seeds)])
        for name, start in (("From the dry plan", plan), ("From zero", None))
    }
    steps = np.arange(CHECKPOINTS + 1) * (args.steps // CHECKPOINTS)
    target = LOW_REGRET * before.optimal_return
    rows = []
    for name, regrets in curves.items():
        arrivals = np.where(regrets <= target, steps, np.inf).min(axis=1)
        spread = f"{np.median(arrivals):,.0f} ({arrivals.min():,.0f} to {arrivals.max():,.0f})"
        rows.append((name, spread, regrets.mean(), np.median(regrets[:, -1])))
    headers = "Start", "Steps to low regret: median (range)", "Mean regret", "Median final regret"
    print(tabulate(rows, headers, "github", floatfmt=".4f"))
    if args.plot:
        plot(steps, curves, target, args.plot)


if __name__ == "__main__":
    main()

"""A home-made Q-learning loop over many copies of an environment, scored exactly."""

import argparse

import gymnasium as gym
import numpy as np

import dp_planners as dp


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--env", default="SweepRobotStochastic-v0")
    parser.add_argument("--copies", type=int, default=1024)
    parser.add_argument("--batches", type=int, default=1000)
    args = parser.parse_args()

    scorer = dp.Scorer(args.env)
    envs = gym.make_vec(args.env, args.copies)
    rng = np.random.default_rng(1)
    q = np.zeros((envs.single_observation_space.n, envs.single_action_space.n))
    tries = np.zeros_like(q)
    states, _ = envs.reset(seed=0)
    playing = np.ones(args.copies, bool)

    for batch in range(1, args.batches + 1):
        exploring = rng.random(args.copies) < 0.5
        random_actions = rng.integers(q.shape[1], size=args.copies)
        actions = np.where(exploring, random_actions, q[states].argmax(axis=1))
        next_states, rewards, terminated, truncated, _ = envs.step(actions)
        targets = rewards + scorer.gamma * q[next_states].max(axis=1) * ~terminated
        pairs = states[playing], actions[playing]
        counts = np.zeros_like(q)
        np.add.at(counts, pairs, 1)
        tries += counts
        # The copies that tried a pair share one learning rate, which never passes 1.
        rates = 5 / (tries[pairs] + 4 * counts[pairs])
        np.add.at(q, pairs, rates * (targets[playing] - q[pairs]))
        # A copy that has ended spends the next step on its reset, which is no transition.
        states, playing = next_states, ~(terminated | truncated)
        if batch.bit_count() == 1 or batch == args.batches:
            print(f"{batch * args.copies:>11,} steps: regret {scorer(q.argmax(axis=1)).regret:.6f}")


if __name__ == "__main__":
    main()

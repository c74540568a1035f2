"""Prints the nine examples of the course's chapter on dynamic programming."""

from itertools import pairwise

import numpy as np
from tabulate import tabulate

import dp_planners as dp
from dp_envs import Move

THETA = 1e-6
FLOORS = {"dry floor": "SweepRobot-v0", "slippery floor": "SweepRobotStochastic-v0"}


def show_grid(cells: object, shape: tuple[int, int] = (5, 5)) -> None:
    """Row 0 goes at the bottom."""
    print(tabulate(np.reshape(cells, shape)[::-1], tablefmt="plain", floatfmt=".3f"), end="\n\n")


def show_arrows(solution: dp.Solution) -> None:
    over = solution.mdp.action_mask.sum(axis=1) == 1
    arrows = ["".join(np.array(list("^v<>"))[best]) for best in solution.optimal_actions]
    show_grid(np.where(over, ".", arrows))


def v_evaluation(env_id: str) -> None:
    in_place = dp.solve(env_id, dp.PolicyEvaluation("uniform", theta=THETA))
    synchronous = dp.solve(env_id, dp.PolicyEvaluation("uniform", in_place=False, theta=THETA))
    print(f"{in_place.sweeps} sweeps in place, {synchronous.sweeps} sweeps synchronous")
    show_grid(in_place.values)


def q_evaluation(env_id: str) -> None:
    first, second, *_, last = dp.iterate(
        env_id, dp.PolicyEvaluation("uniform", on="q", theta=THETA)
    )
    for step in first, second, last:
        rows = np.where(step.mdp.action_mask, step.q_values, None)
        headers = ["state", *(move.name.lower() for move in Move)]
        print(f"After sweep {step.sweeps}")
        print(tabulate(rows, headers, showindex=True, floatfmt=".3f"), end="\n\n")


def best_robot(planner: dp.Planner) -> None:
    solution = dp.solve("SweepRobot-v0", planner)
    print(f"{solution.iterations} iterations, {solution.sweeps} sweeps")
    show_grid(solution.values)
    show_arrows(solution)


def car_rental() -> None:
    never_move = np.full(441, 5)
    rounds = list(dp.iterate("CarRental-v0", dp.PolicyIteration(initial_policy=never_move)))
    policies = [never_move, *(each.policy for each in rounds)]
    print("States changed in each round:", *(sum(a != b) for a, b in pairwise(policies)))
    print("Cars to move from B to A. Cars at A run upwards from 0, cars at B to the right.")
    show_grid(policies[-1] - 5, (21, 21))
    for lots in (0, 0), (10, 10), (20, 20):
        print(f"V{lots} = {rounds[-1].value_of(lots):.6f}")
    print()


def dice() -> None:
    solution = dp.solve("Dice18-v0", dp.ValueIteration(theta=1e-12))
    rows = [(total, solution.value_of(total), solution.action_of(total)) for total in range(18)]
    print(tabulate(rows, ["total", "value", "action"], floatfmt=".6f"))


def main() -> None:
    numbers = iter(range(1, 10))

    def heading(title: str) -> None:
        print(f"== Example {next(numbers)}: {title} ==")

    for table, evaluation in ("V", v_evaluation), ("Q", q_evaluation):
        for floor, env_id in FLOORS.items():
            heading(f"{table} of the uniform policy, {floor}")
            evaluation(env_id)
    for on in "v", "q":
        heading(f"policy iteration on {on.upper()}")
        best_robot(dp.PolicyIteration(on=on, theta=THETA, ties="share"))
    heading("value iteration")
    best_robot(dp.ValueIteration(theta=THETA))
    heading("Jack's car rental")
    car_rental()
    heading("dice to 18")
    dice()


if __name__ == "__main__":
    main()

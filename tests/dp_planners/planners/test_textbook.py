"""The figures of the course and of Sutton and Barto's chapter 4."""

import json
import subprocess
import sys
from itertools import pairwise
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from toy_text import CLIFF_WALKING, TAXI

import dp_planners as dp
from dp_envs import ENV_IDS, Move

TABLES = json.loads((Path(__file__).parents[2] / "data" / "textbook.json").read_text())
pytestmark = pytest.mark.usefixtures("either_path")
UP, DOWN, LEFT, RIGHT = Move
FLOORS = {
    "SweepRobot-v0": ("SweepRobot-v0", {}),
    "SweepRobotStochastic-v0": ("SweepRobotStochastic-v0", {}),
    "SweepRobotStochastic-v0, crash_ends_episode=False": (
        "SweepRobotStochastic-v0",
        {"crash_ends_episode": False},
    ),
}


@pytest.fixture(params=FLOORS)
def floor(request):
    env_id, settings = FLOORS[request.param]
    return gym.make(env_id, **settings), TABLES[request.param]


def uniform(**options):
    return dp.PolicyEvaluation("uniform", theta=1e-6, **options)


def q_tables(env):
    steps = dp.iterate(env, uniform(on="q"))
    return [np.where(step.mdp.action_mask, step.q_values, 0) for step in steps]


def test_the_printed_sweep_counts():
    assert dp.solve("SweepRobot-v0", uniform()).sweeps == 30
    assert dp.solve("SweepRobot-v0", uniform(in_place=False)).sweeps == 51


def test_the_printed_q_values():
    first, second, *_, last = q_tables("SweepRobot-v0")
    slippery = q_tables("SweepRobotStochastic-v0")[0]
    for found, printed in [
        ([first[2, LEFT], *first[7]], [0.267, -10, 0.071, 0.107, 0]),
        ([second[2, UP], *second[7]], [-1.964, -11.964, -0.435, -0.659, -0.389]),
        (last[[2, 6, 7, 8], [UP, UP, UP, DOWN]], [-3.719, -3.773, -13.719, -1.024]),
        (slippery[[2, 7, 7, 8], [LEFT, UP, RIGHT, LEFT]], [0.188, -7.997, -0.262, -1.463]),
    ]:
        assert found == pytest.approx(printed, abs=5e-4)


def test_evaluating_the_uniform_robot(floor):
    env, table = floor
    forms = {"v_in_place": {}, "v_synchronous": {"in_place": False}, "q_in_place": {"on": "q"}}
    for form, options in forms.items():
        solution = dp.solve(env, uniform(**options))
        assert solution.sweeps == table["uniform_sweeps"][form]
        assert solution.values == pytest.approx(table["uniform_values"], abs=1e-5)
    sweeps = q_tables(env)
    for key, index in ("1", 0), ("2", 1), ("last", -1):
        np.testing.assert_allclose(sweeps[index], table["uniform_q_after_sweep"][key], 0, 1e-9)


def test_the_best_robot(floor):
    env, table = floor
    by_sweeps = dp.solve(env, dp.ValueIteration(theta=1e-6))
    assert by_sweeps.sweeps == table["value_iteration_sweeps_in_place"]
    solution = dp.solve(env)
    assert solution.values == pytest.approx(table["optimal_values"], abs=1e-9)
    for state, letters in (each.split(":") for each in table["optimal_actions"].split()):
        expected = [letter in letters for letter in "UDLR"]
        assert solution.optimal_actions[int(state)].tolist() == expected
        assert solution.greedy_actions[int(state)].tolist() == expected


@pytest.mark.parametrize("planner", dp.planner_names())
def test_the_printed_policy_shows_the_true_ties_alone(planner):
    # In state 8, going up loses by less than the default tolerance.
    printed = dp.describe(dp.solve("SweepRobotStochastic-v0", planner))
    arrows = "v> v> v> v> v  > > > > R  ^ ^ # ^ ^  v > > > ^  C < > > ^"
    assert printed.split("Policy")[-1].split() == arrows.split()


def test_car_rental():
    solution = dp.solve("CarRental-v0")
    printed = {
        (0, 0): 421.414063,
        (10, 10): 574.948324,
        (20, 20): 636.989607,
        (20, 0): 554.947706,
        (0, 20): 567.768509,
    }
    assert {lots: round(solution.value_of(lots), 6) for lots in printed} == printed
    assert (solution.action_of((20, 0)), solution.action_of((0, 20))) == (-5, 4)


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("CarRental-v0", {}),
        (
            "CarRental-v0, free_moves=1, parking_limit=10, parking_fee=4",
            {"free_moves": 1, "parking_limit": 10, "parking_fee": 4},
        ),
    ],
)
def test_car_rental_by_policy_iteration(name, settings):
    never_move = np.full(441, 5)
    planner = dp.PolicyIteration(initial_policy=never_move)
    rounds = list(dp.iterate(gym.make("CarRental-v0", **settings), planner))
    policies = [never_move, *(each.policy for each in rounds)]
    changed = [np.count_nonzero(old != new) for old, new in pairwise(policies)]
    assert changed == TABLES[name]["states_changed_per_round"]
    assert (policies[-1] - 5).tolist() == TABLES[name]["moves"]
    assert rounds[-1].values == pytest.approx(TABLES[name]["values"], abs=1e-6)


@pytest.mark.parametrize(
    ("name", "rate", "start_value", "stops"),
    [("Dice18-v0", 0.5, 1.281800, [17]), ("Dice18-v0, shortfall_rate=1", 1, 1.186232, [])],
)
def test_dice(name, rate, start_value, stops):
    solution = dp.solve(gym.make("Dice18-v0", shortfall_rate=rate))
    assert round(solution.values[0], 6) == start_value
    assert solution.values == pytest.approx(TABLES[name]["optimal_values"], abs=1e-9)
    assert np.flatnonzero(solution.policy[:18] == 0).tolist() == stops


def test_small_grid():
    discounted = dp.evaluate("SmallGrid-v0", "uniform").values
    assert discounted[1:4] == pytest.approx([-5.277814, -7.128400, -7.650509], abs=5e-7)
    assert discounted == pytest.approx(TABLES["SmallGrid-v0"]["uniform_values"], abs=1e-9)
    total = dp.evaluate("SmallGrid-v0", "uniform", gamma=1).values
    assert total == pytest.approx(TABLES["SmallGrid-v0"]["uniform_values_gamma_1"], abs=1e-9)


def test_gambler():
    solution = dp.solve("CoinGambler-v0")
    assert solution.values[[25, 50, 75]] == pytest.approx([0.16, 0.4, 0.64], abs=1e-9)
    assert np.flatnonzero(solution.optimal_actions[64]).tolist() == [11, 14, 36]
    assert np.count_nonzero(solution.optimal_actions.sum(axis=1) > 1) == 72


@pytest.mark.parametrize(
    ("env_id", "options", "expected"),
    [
        ("FrozenLake-v1", {"gamma": 1}, 14 / 17),
        ("FrozenLake-v1", {"horizon": 100}, 0.744190),
        (TAXI, {"gamma": 0.9}, -1.263323),
        (CLIFF_WALKING, {"gamma": 0.9}, -7.458134),
    ],
)
def test_start_values_of_gymnasiums_tables(env_id, options, expected):
    solution = dp.solve(env_id, **options)
    values = solution.values[0] if solution.horizon else solution.values
    assert values @ solution.mdp.start == pytest.approx(expected, abs=5e-7)


@pytest.mark.parametrize(
    "env_id", sorted(set(ENV_IDS) - {"GridWorld-v0", "FourByThree-v0", "WindyGrid-v0"})
)
def test_a_course_script_that_knows_nothing_of_masks_or_endings(env_id):
    env = gym.make(env_id).unwrapped
    moves, rewards = np.zeros((env.nS, env.nA, env.nS)), np.zeros((env.nS, env.nA))
    for s in range(env.nS):
        for a in range(env.nA):
            for probability, next_state, reward, _ in env.P[s][a]:
                moves[s, a, next_state] += probability
                rewards[s, a] += probability * reward
    values = np.zeros(env.nS)
    for _ in range(400):
        values = (rewards + env.gamma * moves @ values).max(axis=1)
    assert values == pytest.approx(dp.solve(env).values, abs=1e-6)


def test_the_script_of_the_nine_examples():
    script = Path(__file__).parents[3] / "scripts" / "course_examples.py"
    printed = subprocess.run([sys.executable, script], capture_output=True, text=True, check=True)
    for expected in "Example 9", "30 sweeps", "51 sweeps", "-13.719", "421.414", "1.281800":
        assert expected in printed.stdout

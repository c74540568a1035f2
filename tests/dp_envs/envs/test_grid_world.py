"""The grid worlds and the river, against the textbooks' figures and rules written out by hand."""

from collections import defaultdict

import gymnasium as gym
import numpy as np
import pytest

import dp_planners as dp
from dp_envs import MDP, Moment, Move


def make(env_id="GridWorld-v0", **parameters):
    return gym.make(env_id, **parameters).unwrapped


@pytest.mark.parametrize(
    ("parameters", "rows"),
    [
        (
            {},
            [
                [0.811558, 0.867808, 0.917808, 1],
                [0.761558, 0, 0.660274, -1],
                [0.705308, 0.655308, 0.611416, 0.387925],
            ],
        ),
        (
            {"step_reward": 0, "gamma": 0.9},
            [
                [0.644969, 0.744380, 0.847766, 1],
                [0.566314, 0, 0.571859, -1],
                [0.490684, 0.430844, 0.475471, 0.277296],
            ],
        ),
    ],
)
def test_four_by_three(parameters, rows):
    env = make("FourByThree-v0", **parameters)
    plan = dp.solve(env, tol=1e-8)
    assert plan.values.reshape(env.shape) == pytest.approx(np.array(rows), abs=1e-6)
    assert (plan.action_of((2, 0)), env.reset()[0]) == ("up", 8)


def test_the_jump_grid_and_the_windy_grid():
    assert dp.solve("JumpGrid-v0").value_of((0, 1)) == pytest.approx(24.419428, abs=2e-6)
    uniform = dp.evaluate("JumpGrid-v0", "uniform")
    assert uniform.value_of((0, 1)) == pytest.approx(8.789292, abs=2e-6)
    assert dp.solve("WindyGrid-v0").value_of((3, 0)) == pytest.approx(-15)


def test_the_river():
    river = make("RiverSwim-v0")
    assert river.P[0][0] == [(1, 0, 0.005, False)]
    assert river.P[2][1] == [(0.05, 1, 0, False), (0.6, 2, 0, False), (0.35, 3, 0, False)]
    assert river.P[5][1] == [(0.05, 4, 0, False), (0.6, 5, 0, False), (0.35, 5, 1, False)]
    gain = dp.solve(make("RiverSwim-v0", size=21), criterion="average").gain
    assert gain == pytest.approx(0.3, abs=2e-6)


@pytest.mark.parametrize("seed", range(5))
def test_random_grids_follow_the_rules_cell_by_cell(seed):
    rng = np.random.default_rng(seed)
    cells = rng.choice(np.array([".", ".", ".", ".", "#", 2.5, -1], object), (5, 4))
    cells[0, 0], cells[4, 3] = "S", "."
    wind = rng.integers(-2, 3, 4)
    rules = {"slip": 0.2, "step_reward": -0.5, "bump_reward": -3, "jumps": [((4, 3), (0, 0), 7)]}
    env = make(cells=cells, wind=wind, **rules)

    def free(row, column):
        return 0 <= row < 5 and 0 <= column < 4 and cells[row, column] != "#"

    def outcome(row, column, down, right):
        if cells[row, column] not in (".", "S"):
            return 4 * row + column, 0 if cells[row, column] == "#" else cells[row, column], True
        if (row, column) == (4, 3):
            return 0, 7, False
        reward, fall = -0.5 if free(row + down, column + right) else -3, down - wind[column]
        column += right * free(row, column + right)
        for _ in range(abs(fall)):
            row += np.sign(fall) * free(row + np.sign(fall), column)
        return 4 * row + column, reward, False

    for state in range(20):
        for action, (y, x) in enumerate([(-1, 0), (1, 0), (0, -1), (0, 1)]):
            expected, listed = defaultdict(float), defaultdict(float)
            for chance, step in (0.6, (y, x)), (0.2, (x, y)), (0.2, (-x, -y)):
                expected[outcome(*divmod(state, 4), *step)] += chance
            for chance, *rest in env.P[state][action]:
                listed[tuple(rest)] += chance
            assert listed == pytest.approx(expected)


@pytest.mark.parametrize(
    "cells",
    [
        ["S.10", ".#-1"],
        "\n  s  .  +10\r\n  .  #  \N{MINUS SIGN}1\n\n",
        "\ufeffS,.,10\n.,#,-1.0",
        np.array([["S", ".", "10"], [".", "#", "-1"]]),
    ],
)
def test_cells_as_people_type_them(cells):
    assert make(cells=cells).P == make(cells=[["S", ".", 10], [".", "#", -1]]).P


@pytest.mark.parametrize(
    ("env_id", "shape"),
    [("SweepRobot-v0", (5, 5)), ("SmallGrid-v0", (4, 4)), ("WindyGrid-v0", (7, 10))],
)
def test_grids_know_their_shape(env_id, shape):
    env = make(env_id)
    assert (env.nrow, env.ncol) == env.shape == shape


@pytest.mark.parametrize(
    ("env_id", "state", "action", "caption"),
    [
        ("GridWorld-v0", 15, Move.UP, "Moved up"),
        ("GridWorld-v0", 16, Move.RIGHT, "Tried right: stayed"),
        ("GridWorld-v0", 4, Move.LEFT, "Left by the exit at (0, 4)"),
        ("JumpGrid-v0", 1, Move.UP, "Jumped to (4, 1)"),
        ("JumpGrid-v0", 0, Move.UP, "Tried up: bumped"),
        ("WindyGrid-v0", 36, Move.RIGHT, "Tried right: blown to (1, 7)"),
        ("RiverSwim-v0", 3, 0, "Drifted left"),
    ],
)
def test_steps_in_words(env_id, state, action, caption):
    env = make(env_id, render_mode="ansi")
    env.reset(options={"state": state})
    env.step(action)
    assert caption in env.render().splitlines()


def test_row_0_is_shown_at_the_top():
    env = make("FourByThree-v0")
    slipped = env.narrator.text(Moment(9, 8, Move.UP)).splitlines()
    assert slipped[:4] == [" .  .  . +1", " .  #  . -1", " S  @  .  .", "Tried up: slipped right"]
    changed = (env.scene.frame(Moment(0)) != env.scene.frame(Moment(1))).any(axis=2)
    assert changed.nonzero()[0].max() < env.scene.cell_rect(0).bottom < env.scene.stage.centery


def test_the_table_prints_as_a_table():
    lines = [" ".join(line.split()) for line in str(make("SweepRobot-v0").P).splitlines()]
    assert lines[0] == "state action probability next state reward terminated"
    assert len(lines) == 2 + 25 * 4
    assert "18 (3, 3) 3 right 1 19 (3, 4) 3 True" in lines
    assert "4 (0, 4) 1 down (illegal) 1 4 (0, 4) 0 False" in lines
    assert "The first 300 outcomes" in str(make("CarRental-v0").P).splitlines()[-1]


def test_labels_stay_text_in_a_notebooks_table():
    page = MDP.from_function(lambda s, a: [(1.0, s, 1, True)], ["<b>"], ["go"]).P._repr_html_()
    assert "<table>" in page
    assert "&lt;b&gt;" in page

"""Where the states of anyone's model go in a picture."""

from itertools import product
from typing import NamedTuple

import gymnasium as gym
import numpy as np
import pytest
from matplotlib.figure import Figure
from toy_text import TAXI

import dp_planners as dp
from dp_envs import MDP
from dp_planners.solving.problems import as_mdp
from dp_planners.viewer.content.atlas import Atlas

UP, DOWN, LEFT, RIGHT = (0, 1), (0, -1), (-1, 0), (1, 0)
ROWS = {"up": (-1, 0), "down": (1, 0), "left": (0, -1), "right": (0, 1)}


def world(steps, places, slip=0.0):
    def outcomes(state, action):
        if state == "end" or state == max(places):
            return [(1.0, "end", 0.0, True)]
        a, b = steps[action]
        ways = (1 - 2 * slip, a, b), (slip, b, a), (slip, -b, -a)
        targets = [(chance, (state[0] + x, state[1] + y)) for chance, x, y in ways if chance]
        return [(chance, to if to in places else state, -1.0, False) for chance, to in targets]

    return MDP.from_function(outcomes, [min(places)], list(steps))


def labels_on(board, mdp):
    """As on the page: the top row first."""
    return [[mdp.state_labels[s] if s >= 0 else None for s in row] for row in board.cells[::-1]]


@pytest.mark.parametrize("slip", [0, 0.1, 1 / 3])
def test_rows_and_columns_make_a_grid_with_its_walls_left_empty(slip):
    mdp = world(ROWS, set(product(range(3), range(4))) - {(1, 1)}, slip)
    (board,) = (atlas := Atlas.of(mdp)).boards
    assert labels_on(board, mdp)[1] == [(1, 0), None, (1, 2), (1, 3)]
    assert labels_on(board, mdp)[0][0] == (0, 0)
    assert (board.headings, atlas.hidden) == ((UP, DOWN, LEFT, RIGHT), 1)
    assert not board.walls.any()


@pytest.mark.parametrize("names", [("N", "S", "W", "E"), "上下左右", "↑↓←→"])
def test_the_actions_names_turn_x_and_y_the_right_way(names):
    mdp = world(
        dict(zip(names, (UP, DOWN, LEFT, RIGHT), strict=True)), set(product((1, 2, 3), (-1, 0)))
    )
    (board,) = Atlas.of(mdp).boards
    assert labels_on(board, mdp) == [[(1, 0), (2, 0), (3, 0)], [(1, -1), (2, -1), (3, -1)]]
    assert board.headings == (UP, DOWN, LEFT, RIGHT)


def test_kings_moves_and_staying():
    steps = dict(enumerate(product((-1, 0, 1), repeat=2)))
    (board,) = Atlas.of(world(steps, set(product(range(5), repeat=2)))).boards
    assert board.headings == tuple((x, -y) if x or y else None for y, x in steps.values())


@pytest.mark.parametrize("env_id", ["WindyGrid-v0", "JumpGrid-v0", "FourByThree-v0"])
def test_wind_jumps_and_slips_do_not_hide_the_moves(env_id):
    env = gym.make(env_id).unwrapped
    plain = [[list(env.P[state][action]) for action in range(4)] for state in range(env.nS)]
    (board,) = Atlas.of(MDP.from_table(plain), env.shape).boards
    assert board.headings == (UP, DOWN, LEFT, RIGHT)
    assert not board.walls.any()


class Stock(NamedTuple):
    shelf: int
    store: int
    open: bool


def test_amounts_make_planes_and_a_third_part_makes_several():
    def outcomes(state, order):
        after = Stock(min(state.shelf + order, 3), (state.store + 1) % 3, not state.open)
        return [(1.0, after, -order, False)]

    mdp = MDP.from_function(outcomes, [Stock(0, 0, False)], [0, 1, 2], gamma=0.9)
    shut, opened = Atlas.of(mdp).boards
    assert (shut.headings, shut.axes) == ((), ("shelf", "store"))
    assert labels_on(opened, mdp)[0][1] == (3, 1, True)
    assert labels_on(shut, mdp)[-1][0] == (0, 0, False)


def test_scattered_integers_are_not_forced_onto_a_grid():
    mdp = MDP.from_function(lambda s, a: [(1.0, (10**9, 7), 1, True)], [(0, 0)], ["go"])
    assert Atlas.of(mdp).boards == []


def test_an_environments_nrow_and_ncol_lay_it_out_even_after_saving(tmp_path):
    class Lake(gym.Env):
        nrow, ncol = 2, 3
        P = gym.make("FrozenLake-v1", desc=["SFF", "FHG"]).unwrapped.P
        observation_space, action_space = gym.spaces.Discrete(6), gym.spaces.Discrete(4)

    MDP.from_env(Lake()).save(tmp_path / "lake.npz")
    (board,) = Atlas.of(MDP.load(tmp_path / "lake.npz")).boards
    assert board.cells.tolist() == [[3, 4, 5], [0, 1, 2]]
    assert board.headings == (LEFT, DOWN, RIGHT, UP)


def test_taxis_walls_are_those_of_gymnasiums_map():
    env = gym.make(TAXI).unwrapped
    boards = Atlas.of(as_mdp(env)).boards
    assert len(boards) == 20
    for board in boards:
        assert (board.walls[1, ::-1, :4] == (env.desc[1:6, 2:9:2] == b"|")).all()
        assert not board.walls[0].any()
        for state, kind in board.pins:
            row, column, rider, goal = env.decode(state)
            assert (row, column) == env.locs[goal if kind == "destination" else rider]


def test_blackjack_has_the_books_boundaries():
    plan = dp.solve("Blackjack-v1")
    lowest_stick = [
        [board.ticks[0][row] for row in (plan.policy[board.cells] == 0).argmax(axis=0)]
        for board in Atlas.of(plan.mdp).boards
    ]
    assert lowest_stick == [[19, *[18] * 7, 19, 19], [17, 13, 13, 12, 12, 12, 17, 17, 17, 17]]


def test_a_small_model_is_a_graph_with_the_best_actions_chances():
    def outcomes(state, action):
        if action == "wait":
            return [(1.0, state, 0.0, False)]
        return [(0.75, "high", 1.0, False), (0.25, "low", 1.0, False)]

    mdp = MDP.from_function(outcomes, ["high"], ["wait", "search"], gamma=0.5)
    words = [text.get_text() for text in dp.plot(mdp, ax=Figure().subplots()).texts]
    assert sorted(words) == sorted(["high", "low", *["search", "2.000", "0.75", "0.25"] * 2])


def test_a_shape_with_layers():
    boards = Atlas.of(as_mdp("Dice18-v0"), (3, 4, 2)).boards
    assert np.array_equal(np.dstack([b.cells[::-1] for b in boards]).ravel(), np.arange(24))

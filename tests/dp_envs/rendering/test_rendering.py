"""Text and frames, and the parts that other pictures are built from."""

import os
import subprocess
import sys

import gymnasium as gym
import numpy as np
import pygame
import pytest
from scipy import ndimage

from dp_envs import ENV_IDS, MDP, Moment, Move, Room, TabularEnv
from dp_envs.rendering import Grid, draw_arrow, draw_text, palette, sprites, to_array


def make(env_id, render_mode="rgb_array", **parameters):
    env = gym.make(env_id, render_mode=render_mode, **parameters).unwrapped
    env.reset(seed=0)
    return env


def weather(render_mode):
    def outcomes(sky, _):
        return [(1.0, "rain" if sky == "sun" else "sun", 2.5, False)]

    return TabularEnv(MDP.from_function(outcomes, ["sun"], ["walk", "wait"]), render_mode)


def painted(frame, colour):
    return (frame == colour).all(axis=-1)


def bounds(mask):
    rows, columns = ndimage.find_objects(mask.astype(int))[0]
    return pygame.Rect(
        columns.start, rows.start, columns.stop - columns.start, rows.stop - rows.start
    )


def blank():
    surface = pygame.Surface((200, 200))
    surface.fill(palette.WHITE)
    return surface


@pytest.mark.parametrize(
    ("env_id", "state", "action", "diagram", "caption"),
    [
        ("SweepRobot-v0", 7, Move.RIGHT, ". . # . .\n. . . @ .\nC . . . .", "Moved right"),
        ("SweepRobot-v0", 7, Move.UP, ". . @ . .\nC . . . .", "Tried up: hit an obstacle"),
        ("SweepRobot-v0", 4, Move.DOWN, "C . . . @", "Tried down: stayed"),
        ("SweepRobot-v0", 1, Move.LEFT, "@ . . . .", "Reached the charger"),
        ("SmallGrid-v0", 5, Move.UP, ". . . G\n. @ . .\n. . . .\nG . . .", "Moved up"),
        ("Dice18-v0", 16, 0, "[################..] total 16, target 18", "Stopped 2 short"),
        ("CoinGambler-v0", 3, 9, "capital 0, goal 100", "Illegal stake of 9: forfeited"),
    ],
)
def test_text_shows_the_state_and_the_last_step(env_id, state, action, diagram, caption):
    env = make(env_id, "ansi")
    env.reset(options={"state": state})
    env.step(action)
    assert f"{diagram}\n{caption}\nStep 1" in env.render()


@pytest.mark.parametrize(
    ("env_id", "moment", "caption"),
    [
        ("SweepRobotStochastic-v0", Moment(1, 6, Move.UP), "Tried up: skidded back"),
        ("SweepRobotStochastic-v0", Moment(12, 7, Move.DOWN, -10, True), "Skidded and crashed"),
        ("CarRental-v0", Moment(0, 220, 8), "Moved 3 cars from B to A"),
        ("CarRental-v0", Moment(0, 21, 0), "Paid for 5, moved 1 car from A to B"),
        ("Dice18-v0", Moment(23, 17, 1), "Rolled 6: 5 over"),
        ("Dice18-v0", Moment(18, 14, 1), "Rolled 4: on target!"),
        ("CoinGambler-v0", Moment(0, 20, 20), "Staked 20 and lost: ruined"),
    ],
)
def test_captions(env_id, moment, caption):
    assert make(env_id).narrator.caption(moment) == caption


def test_text_shows_each_lots_day():
    env = make("CarRental-v0", "ansi")
    state, *_, info = env.step(5)
    for lot, line in enumerate(env.render().splitlines()[:2]):
        assert line.count("#") == divmod(state, 21)[lot]
        assert f"requests {info['requests'][lot]}, rentals {info['rentals'][lot]}" in line


def test_text_of_a_large_room_fits_a_terminal():
    text = make("SweepRobot-v0", "ansi", layout=Room.random(200, seed=0)).render()
    assert text.count("@") == 1
    assert max(map(len, text.splitlines())) < 80


def test_any_model_is_shown_by_its_labels():
    told, drawn = weather("ansi"), weather("rgb_array")
    told.reset(), drawn.reset()
    before = drawn.render()
    told.step(1), drawn.step(1)
    assert told.render().splitlines() == [
        "State: rain",
        "Legal actions: walk, wait",
        "Took action wait",
        "Step 1    Reward +2.5    Total +2.5",
    ]
    assert (drawn.render() != before).any()


@pytest.mark.parametrize("env_id", ENV_IDS)
def test_a_frame_depends_on_the_moment_alone(env_id):
    env, history = make(env_id), []
    for action in (1, 1, 0):
        env.step(action)
        history.append((env.moment, env.render()))
    scene = gym.make(env_id).unwrapped.scene
    for moment, frame in reversed(history):
        assert (frame.shape, frame.dtype) == ((720, 960, 3), np.uint8)
        assert np.array_equal(scene.frame(moment), frame)


@pytest.mark.parametrize("env_id", ENV_IDS)
def test_states_look_different(env_id):
    env = make(env_id)
    states = range(0, env.nS, env.nS // 30 + 1)
    assert len({hash(env.scene.frame(Moment(state)).tobytes()) for state in states}) == len(states)


@pytest.mark.parametrize(
    ("env_id", "parameters"),
    [
        *((env_id, {}) for env_id in ENV_IDS),
        ("SweepRobot-v0", {"layout": "." * 2000, "step_cost": 0.0012345}),
        ("SweepRobot-v0", {"layout": ["."] * 2000}),
        ("CarRental-v0", {"max_cars": 1}),
        ("CarRental-v0", {"max_cars": 200, "rental_price": 1e12}),
        ("Dice18-v0", {"target": 5000, "faces": 2}),
        ("Dice18-v0", {"target": 1, "faces": 500}),
        ("CoinGambler-v0", {"goal": 2}),
        ("CoinGambler-v0", {"goal": 1001}),
        ("GridWorld-v0", {"cells": ["." * 2000], "wind": [1] * 2000}),
        ("GridWorld-v0", {"cells": ["S . -1e12", "# . 0.125"], "wind": [9, -2, 0]}),
        ("RiverSwim-v0", {"size": 2}),
        ("RiverSwim-v0", {"size": 5000, "right_reward": 1e12}),
    ],
)
def test_nothing_reaches_the_edge_or_the_note_area(env_id, parameters):
    env = make(env_id, **parameters)
    for state in (0, env.nS // 2, env.nS - 1):
        env.reset(options={"state": state})
        env.step(env.nA - 1)
        frame, note = env.render(), env.scene.note_area
        assert (frame[:, [0, -1]] == frame[:, [1, -2]]).all()
        assert len(np.unique(frame[:, [0, -1]].reshape(-1, 3), axis=0)) == 2
        assert painted(frame[note.top : note.bottom, note.left : note.right], palette.PAPER).all()


@pytest.mark.parametrize("side", [5, 30, 1000])
def test_the_robot_is_visible_in_its_cell(side):
    scene = make("SweepRobot-v0", layout=Room.random(side, seed=0)).scene
    row, column, area = 1, side - 2, scene.grid.rect
    moved = scene.frame(Moment(side * row + column)) != scene.frame(Moment(side * (side - 1)))
    moved[: area.centery] = False
    robot = bounds(moved.any(axis=-1))
    x = area.left + area.width * (column + 0.5) / side
    y = area.bottom - area.height * (row + 0.5) / side
    assert robot.center == pytest.approx((x, y), abs=3)
    assert robot.width >= 14


def test_each_lot_shows_its_cars():
    frame = make("CarRental-v0").scene.frame(Moment(21 * 13 + 4))
    for colour, count in ((palette.SKY, 13), (palette.ORANGE, 4)):
        bodies = ndimage.binary_erosion(painted(frame, colour), np.ones((3, 40)))
        assert ndimage.label(bodies)[1] == count


@pytest.mark.parametrize("pips", range(1, 10))
def test_the_die_shows_its_pips(pips):
    surface = blank()
    sprites.die(surface, surface.get_rect(), pips)
    assert ndimage.label(painted(to_array(surface)[25:-25, 25:-25], palette.INK))[1] == pips


def test_an_overlay_goes_over_the_room_and_under_the_robot():
    scene = make("SweepRobot-v0").scene
    purple = np.tile(palette.PURPLE, (25, 1))
    frame = scene.frame(Moment(6), lambda surface: scene.grid.fill(surface, purple))
    assert bounds(painted(frame, palette.PURPLE)) == scene.grid.rect
    cell = scene.grid.cell_rect(6)
    assert painted(frame[cell.top : cell.bottom, cell.left : cell.right], palette.BLUE).any()
    assert not painted(scene.frame(Moment(6)), palette.PURPLE).any()


@pytest.mark.parametrize("shape", [(1, 2), (4, 7), (37, 53), (150, 3)])
def test_grid_cells_clicks_and_colours_agree(shape):
    grid, surface = Grid(shape, pygame.Rect(10, 20, 180, 160)), blank()
    colours = np.random.default_rng(0).integers(255, size=(shape[0] * shape[1], 3))
    grid.fill(surface, colours)
    frame = to_array(surface)
    assert grid.cell_rect(0).bottomleft == grid.rect.bottomleft
    assert grid.cell_rect(shape[1] - 1).bottomright == grid.rect.bottomright
    assert grid.state_at(grid.rect.bottomright) is None
    for state, colour in enumerate(colours):
        cell = grid.cell_rect(state)
        assert grid.state_at(cell.topleft) == state
        assert grid.state_at((cell.right - 1, cell.bottom - 1)) == state
        assert (frame[cell.top : cell.bottom, cell.left : cell.right] == colour).all()


def test_an_arrow_is_smooth_and_points_at_its_end():
    surface = blank()
    draw_arrow(surface, (20, 100), (180, 100), palette.INK, 10)
    frame = to_array(surface)
    inked = ~painted(frame, palette.WHITE)
    assert (bounds(inked).left, bounds(inked).right) == pytest.approx((20, 180), abs=1)
    assert inked[:, 158].sum() > 2 * inked[:, 42].sum()
    assert (inked & ~painted(frame, palette.INK)).any()


@pytest.mark.parametrize("words", ["a little long", "far too long " * 99, "two\nlines\0"])
def test_text_keeps_within_its_width(words):
    surface = blank()
    draw_text(surface, words, (100, 100), 28, max_width=120)
    assert pygame.Rect(40, 80, 120, 40).contains(bounds(~painted(to_array(surface), palette.WHITE)))


def test_frames_need_no_display_and_print_nothing():
    script = """
import gymnasium as gym
env = gym.make("dp_envs:SweepRobot-v0", render_mode="rgb_array")
env.reset(), env.render()
import pygame
print(pygame.display.get_init())
"""
    bare = {name: value for name, value in os.environ.items() if not name.startswith("PYGAME")}
    assert subprocess.check_output([sys.executable, "-c", script], env=bare, text=True) == "False\n"


def test_render_without_a_mode_warns():
    with pytest.warns(UserWarning, match="render_mode"):
        assert make("Dice18-v0", None).render() is None

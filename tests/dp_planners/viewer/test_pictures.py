"""Plots, recordings and Jupyter's picture."""

import dataclasses
import io
import pickle
from itertools import combinations, pairwise

import gymnasium as gym
import numpy as np
import pygame
import pytest
from PIL import Image
from toy_text import CLIFF_WALKING, TAXI

import dp_planners as dp
from dp_envs import ENV_IDS, FeatureObservation, Move, Room
from dp_envs.rendering import text, to_array
from dp_envs.rendering.palette import INK
from dp_planners.viewer.content.sheet import Sheet
from dp_planners.viewer.drawing import bars, colours, grid, listing, plane, plots
from dp_planners.viewer.drawing.view import panels

AREA = pygame.Rect(0, 0, 800, 600)


def machine(state, action):
    worn = min(state[1] + 1, 30)
    return [(1, ("wear", 0), -5, False)] if action == "repair" else [(1, ("wear", worn), 1, False)]


PROBLEMS = {
    **{name: name for name in (*ENV_IDS, "FrozenLake-v1", CLIFF_WALKING, TAXI)},
    "labels": dp.MDP.from_function(machine, [("wear", 0)], ["run", "repair"], gamma=0.9),
    "one state": [[[(1.0, 0, 0.0, True)]]],
    "doomed state": [[[(1.0, 0, -1.0, False)]], [[(1.0, 1, 2.0, True)]]],
    "large room": gym.make("SweepRobot-v0", layout=Room.random(100, seed=0)),
    "corridor": gym.make("SweepRobot-v0", layout="C" + "." * 300),
    "small lots": gym.make("CarRental-v0", max_cars=3, max_move=1),
    "long game": gym.make("CoinGambler-v0", goal=1000),
}


def drawn(solution, sheet, q=False):
    surface, (panel, *_) = pygame.Surface(AREA.size), panels(solution.mdp.layout, AREA, q=q)
    panel.draw(surface, sheet)
    return surface, panel


@pytest.mark.parametrize("name", PROBLEMS)
@pytest.mark.parametrize("q", [False, True])
def test_no_text_is_clipped_or_overlaps_other_text(name, q, monkeypatch):
    places = []

    def noted(surface, words, *arguments, **options):
        rect = text.draw_text(surface, words, *arguments, **options)
        # A line's box is taller than its letters.
        places.append((words, rect.inflate(0, -rect.height // 3)))
        return rect

    for module in (bars, colours, grid, listing, plane, plots):
        monkeypatch.setattr(module, "draw_text", noted)
    page = pygame.Rect((0, 0), dp.plot(PROBLEMS[name], q=q).size)
    assert len(places) > 5
    assert [words for words, rect in places if not page.contains(rect)] == []
    assert [
        (a, b) for (a, one), (b, other) in combinations(places, 2) if one.colliderect(other)
    ] == []


@pytest.mark.parametrize("env_id", ["SweepRobot-v0", "FrozenLake-v1", CLIFF_WALKING])
def test_each_tied_move_gets_an_arrow_that_points_its_way(env_id):
    solution = dp.solve(env_id, gamma=0.9)
    sheet, state = Sheet.of(solution), 2
    sheet = dataclasses.replace(sheet, values=np.zeros_like(sheet.values))

    def ink(*names):
        best = sheet.best.copy()
        best[state] = [name in names for name in solution.mdp.layout.actions]
        surface, panel = drawn(solution, dataclasses.replace(sheet, best=best))
        return (to_array(surface.subsurface(panel.rect_of(state))) == INK).all(axis=-1)

    across = np.nonzero(ink("left", "right") & ~ink())
    corner = np.nonzero(ink("down", "right") & ~ink())
    assert np.ptp(across[1]) > 2 * np.ptp(across[0])
    assert corner[0].max() > across[0].max()
    assert corner[1].min() > across[1].min()


def test_a_q_value_colours_its_own_part_of_the_cell():
    solution = dp.solve("SweepRobot-v0")
    surface, panel = drawn(solution, Sheet.of(solution), q=True)
    below_the_obstacle = panel.rect_of(7).inflate(-8, -8)
    top = surface.get_at((below_the_obstacle.left + 14, below_the_obstacle.top))
    bottom = surface.get_at((below_the_obstacle.left + 14, below_the_obstacle.bottom))
    assert top.r > top.b
    assert bottom.b > bottom.r


def test_colours_darken_with_size_on_either_side_of_zero():
    scale = colours.Scale(-10, 3)
    for numbers in (np.linspace(0, 3, 9), np.linspace(0, -10, 9)):
        assert (np.diff(scale.colours(numbers) @ (0.299, 0.587, 0.114)) < 0).all()


def test_car_rentals_policies_are_those_of_figure_4_2(monkeypatch):
    shown, draw = [], plane.PolicyPlane.draw

    def noted(self, surface, sheet):
        shown.append(sheet.best.argmax(axis=1) - 5)
        draw(self, surface, sheet)

    monkeypatch.setattr(plane.PolicyPlane, "draw", noted)
    dp.plot_policies("CarRental-v0")
    assert not shown[0].any()
    assert [(old != new).sum() for old, new in pairwise(shown)] == [318, 272, 79, 8]


def test_jupyter_gets_the_plot_even_after_pickling():
    solution = dp.solve(gym.make("FrozenLake-v1"), gamma=1)
    copy = pickle.loads(pickle.dumps(solution))
    picture = Image.open(io.BytesIO(copy._repr_png_()))
    assert picture.tobytes() == dp.plot(solution).tobytes()
    assert picture.tobytes() == dp.plot(solution.mdp).tobytes()
    assert picture.tobytes() != dp.plot(gym.make("FrozenLake-v1").unwrapped.P).tobytes()


def test_a_plan_with_a_horizon_is_drawn_at_any_time_step():
    solution = dp.solve("SweepRobot-v0", horizon=4)
    assert dp.plot(solution, t=3).crop((0, 90, 999, 700)) != dp.plot(solution).crop(
        (0, 90, 999, 700)
    )
    with pytest.raises(ValueError, match="t must be"):
        dp.plot(solution, t=4)


def test_a_recording_shows_every_early_sweep_and_thins_out_later_ones(tmp_path):
    assert dp.record("SweepRobot-v0", tmp_path / "short.gif").converged
    long = dp.record("SmallGrid-v0", tmp_path / "long.gif", dp.PolicyEvaluation(), gamma=1)
    with Image.open(tmp_path / "short.gif") as short, Image.open(tmp_path / "long.gif") as gif:
        assert short.n_frames == 6
        assert 30 < gif.n_frames < 45 < long.sweeps


@pytest.mark.parametrize("env_id", [*ENV_IDS, "FrozenLake-v1", TAXI])
def test_a_rollouts_recording_has_a_frame_for_every_moment(env_id, tmp_path):
    (episode,) = dp.play(env_id, record=tmp_path / "out.gif", seed=0, max_steps=2)
    with Image.open(tmp_path / "out.gif") as gif:
        assert gif.n_frames == len(episode.states)


def test_the_policy_is_drawn_over_the_rollout(tmp_path):
    def floor(gamma):
        plan = dp.solve("SweepRobot-v0", gamma=gamma)
        dp.play("SweepRobot-v0", plan, record=tmp_path / "out.png", seed=0, max_steps=1)
        with Image.open(tmp_path / "out.png") as frame:
            return frame.crop((44, 84, 668, 630)).tobytes()

    assert floor(0.8) == floor(0.8) != floor(0.1)


@pytest.mark.parametrize("write", [dp.plot, dp.record])
def test_a_failed_write_leaves_the_old_picture_whole(write, tmp_path, monkeypatch):
    def fill_the_disk(image, path, **_):
        path.write_bytes(b"half")
        raise OSError("no space left")

    (path := tmp_path / "old.gif").write_bytes(b"whole")
    monkeypatch.setattr(Image.Image, "save", fill_the_disk)
    with pytest.raises(OSError, match="no space"):
        write("SmallGrid-v0", path)
    assert [each.read_bytes() for each in tmp_path.iterdir()] == [b"whole"]


def test_any_agent_can_be_watched_through_features(tmp_path):
    env = FeatureObservation(gym.make("SweepRobot-v0", layout="S..R"))
    (episode,) = dp.play(env, lambda features: Move.RIGHT, record=tmp_path / "agent.gif")
    assert episode.states == [0, 1, 2, 3]


def test_a_played_policy_is_drawn_with_its_own_arrows():
    sheet = Sheet.as_played(dp.evaluate("SmallGrid-v0", np.zeros(16, int)))
    assert sheet.best.tolist() == [[True, False, False, False]] * 16


def test_tables_take_problems_and_planners_in_any_form():
    assert dp.describe("Dice18-v0") == dp.describe(dp.solve("Dice18-v0"))
    assert [trial.planner for trial in dp.compare("Dice18-v0", "auto")] == ["auto"]
    trials = dp.compare("Dice18-v0", [dp.ValueIteration(), dp.ValueIteration(on="q")])
    assert [trial.planner for trial in trials] == ["ValueIteration"] * 2


def test_showing_a_solution_runs_no_planner(monkeypatch):
    solution = dp.solve("SweepRobotStochastic-v0", "value_iteration")
    assert (solution.optimal_actions != solution.greedy_actions).any()
    for planner in dp.Auto, dp.ValueIteration, dp.PolicyIteration:
        monkeypatch.setattr(planner, "steps", lambda *_: pytest.fail("it solved again"))
    assert "v> v> v> v> v" in " ".join(dp.describe(solution).split())
    dp.plot(solution)

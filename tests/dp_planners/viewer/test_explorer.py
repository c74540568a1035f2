"""The explorer, driven by real pygame events."""

import threading
import time
from itertools import pairwise
from pathlib import Path

import gymnasium as gym
import numpy as np
import pygame
import pytest
from toy_text import CLIFF_WALKING, TAXI

import dp_planners as dp
from dp_envs import ENV_IDS, Cell, Room
from dp_envs.rendering import to_array
from dp_envs.rendering.canvas import in_pixels
from dp_envs.rendering.palette import GREEN
from dp_planners.viewer.content.backup import backup_of
from dp_planners.viewer.content.lesson import lesson
from dp_planners.viewer.explorer import planning, session, window
from dp_planners.viewer.explorer.controls import SIDE, VIEW
from dp_planners.viewer.explorer.session import Session


class User(window.Explorer):
    def post(self, kind, **details):
        pygame.event.post(pygame.Event(kind, **details))
        self.update(0)

    def press(self, keys):
        for name in keys.split():
            self.post(pygame.KEYDOWN, key=pygame.key.key_code(name))
            self.settle()

    def wait(self, seconds):
        for _ in range(round(4 * seconds)):
            self.update(0.25)
            self.settle()

    def settle(self):
        deadline = time.monotonic() + 60
        while self.session.busy:
            assert time.monotonic() < deadline
            self.update(0)

    def point(self, state):
        return self.controls.easel.rects_of(state)[0][1].center

    def click(self, state, *dragged_over, button=pygame.BUTTON_LEFT):
        self.post(pygame.MOUSEBUTTONDOWN, pos=self.point(state), button=button)
        for state in dragged_over:
            self.post(pygame.MOUSEMOTION, pos=self.point(state))
        self.post(pygame.MOUSEBUTTONUP, pos=self.point(state), button=button)

    def turn_wheel(self, point, notches):
        self.post(pygame.MOUSEMOTION, pos=point)
        for _ in range(abs(notches)):
            self.post(pygame.MOUSEWHEEL, y=np.sign(notches))

    def pixels(self, area=VIEW):
        surface = self.window.surface
        return to_array(surface.subsurface(in_pixels(surface, area))).tobytes()

    @property
    def solution(self):
        return self.session.planning.solution


@pytest.fixture
def explore(monkeypatch, tmp_path):
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    monkeypatch.chdir(tmp_path)
    users = []

    def explore(problem="SweepRobot-v0", planner="value_iteration", **settings):
        users.append(User(Session(problem, planner, settings, seed=0)))
        users[-1].update(0)
        return users[-1]

    yield explore
    for user in users:
        user.close()


@pytest.mark.parametrize("env_id", [*ENV_IDS, "FrozenLake-v1", CLIFF_WALKING, TAXI])
def test_every_problem_can_be_stepped_inspected_and_played(explore, env_id):
    user = explore(env_id, gamma=0.9)
    blank = user.pixels()
    user.press("right right")
    assert user.solution.sweeps == 2
    assert (as_v := user.pixels()) != blank
    user.press("q")
    assert user.pixels() != as_v
    state, side = int(user.session.mdp.start.argmax()), user.pixels(SIDE)
    user.click(state)
    assert user.controls.selected == state
    assert user.pixels(SIDE) != side
    user.press("end r")
    user.wait(1)
    assert user.session.walk.moves[0].state == state
    assert max(move.regret for move in user.session.walk.moves) < 1e-5


def test_stepping_back_shows_the_same_picture_again(explore):
    user = explore()
    user.press("left right")
    first = user.pixels()
    user.press("right")
    assert user.pixels() != first
    user.press("left")
    assert user.pixels() == first
    user.press("end right right left")
    assert user.solution.sweeps == 5
    user.press("home")
    assert user.solution is None


def test_a_forgotten_step_is_made_again(explore, monkeypatch):
    monkeypatch.setattr(planning, "_MOST_NUMBERS_KEPT", 1)
    user, steps = explore("Dice18-v0"), list(dp.iterate("Dice18-v0", "value_iteration"))
    user.press("end" + " left" * 7)
    assert user.solution.values.tolist() == steps[-8].values.tolist()
    assert user.session.planning.curve == [(s.largest_change, s.error_bound) for s in steps]


def test_run_pause_and_speed(explore):
    user = explore("CarRental-v0")
    user.press("space")
    user.wait(1)
    assert user.solution.sweeps == 4
    user.press("up")
    user.wait(1)
    assert user.solution.sweeps == 12
    user.press("space")
    user.wait(1)
    assert user.solution.sweeps == 12


def test_switches_give_the_courses_figures(explore):
    user = explore(planner=dp.PolicyEvaluation("uniform", theta=1e-6))
    user.press("end")
    assert user.solution.sweeps == 30
    user.press("i")
    assert user.solution.sweeps == 51
    user.press("i home right o")
    assert user.controls.q
    assert user.session.sheet.q_values[7] == pytest.approx([-10, 0.071, 0.107, 0], abs=5e-4)


def test_gamma_and_every_planner_can_be_chosen(explore):
    user, seen = explore(), set()
    user.press("end h")
    best = dp.solve("SweepRobot-v0", gamma=0.9).values
    for _ in range(len(dp.planner_names()) + 1):
        user.press("p")
        seen.add(user.session.planner_name)
        assert user.solution.evaluated or user.solution.values == pytest.approx(best, abs=1e-5)
    assert seen == {*dp.planner_names(), "policy_evaluation"}


def test_a_refusal_is_shown_and_can_be_undone(explore):
    user = explore("CarRental-v0", "auto", gamma=0.999)
    user.press("i")
    assert "no such choice" in user.controls.message
    user.press("end h")
    assert "no limit" in user.session.planning.failure
    user.press("g")
    assert user.solution.converged


def test_a_slow_planner_that_then_crashes_never_stops_the_window(explore):
    release = threading.Event()

    class Slow(dp.Planner):
        def steps(self, task):
            release.wait(30)
            yield task.values + 1
            raise RuntimeError("tripped")

    user = explore(planner=Slow())
    user.post(pygame.KEYDOWN, key=pygame.K_END)
    user.post(pygame.KEYDOWN, key=pygame.K_q)
    assert (user.controls.q, user.solution) == (True, None)
    release.set()
    user.settle()
    assert (user.solution.sweeps, user.session.planning.failure) == (1, "tripped")


@pytest.mark.parametrize(
    ("env_id", "state"), [("SweepRobotStochastic-v0", 7), ("CarRental-v0", 30), (TAXI, 16)]
)
def test_a_backups_terms_add_up_to_q(env_id, state):
    plan = dp.solve(env_id, gamma=0.9)
    backups = backup_of(plan.mdp, state, plan.values, 0.9)
    legal = plan.mdp.action_mask[state]
    assert [each.total for each in backups] == pytest.approx(plan.q_values[state, legal])


def test_a_backup_of_the_average_reward_gives_back_the_bias():
    plan = dp.solve("CarRental-v0", criterion="average")
    best = max(each.total for each in backup_of(plan.mdp, 30, plan.values, 1, plan.gain))
    assert best == pytest.approx(plan.values[30], abs=1e-4)


def test_a_long_backup_scrolls(explore):
    user = explore("CoinGambler-v0")
    user.click(50)
    top = user.pixels(SIDE)
    user.turn_wheel(SIDE.center, -2)
    assert user.pixels(SIDE) != top
    user.turn_wheel(SIDE.center, 5)
    assert user.pixels(SIDE) == top


def test_editing_plans_again_under_the_same_rules_and_saves(explore):
    Path("room.txt").write_text("someone else's")
    user = explore(gym.make("SweepRobotStochastic-v0", step_cost=0.1))
    user.press("1")
    user.click(12)
    user.click(6, 7, 8)
    user.press("2")
    user.click(20)
    user.press("3")
    user.click(4)
    user.click(3, button=pygame.BUTTON_RIGHT)
    user.wait(8)
    user.press("s")
    room = Room.load("room-2.txt")
    assert room.rows == ("R....", "....R", ".....", ".###.", "C...C")
    assert Path("room.txt").read_text() == "someone else's"
    expected = dp.solve(gym.make("SweepRobotStochastic-v0", step_cost=0.1, layout=room))
    assert user.solution.values == pytest.approx(expected.values, abs=1e-5)
    assert user.controls.selected == 3


def test_an_impossible_edit_or_save_is_reported(explore):
    user = explore(gym.make("SweepRobot-v0", layout="C."))
    user.press("1")
    user.click(1)
    assert "free one to start on" in user.controls.message
    assert user.session.env.room.cell_at(1) is Cell.FLOOR
    user.session.save_to = "nowhere/room.txt"
    user.press("s")
    assert "folder does not exist" in user.controls.message


def test_playing_by_keyboard_shows_each_moves_regret(explore):
    user = explore()
    user.click(9)
    user.press("k right")
    assert "not legal" in user.controls.message
    user.press("left right up up")
    walk = user.session.walk
    assert [move.regret for move in walk.moves] == pytest.approx([2.4 - 0.8 * 1.92, 0, 0, 0])
    assert (walk.over, walk.moment.total_reward) == (True, 3)
    user.press("n")
    assert user.session.walk.moves == []
    user.press("k right")
    assert (user.session.walk, user.solution.sweeps) == (None, 1)


def test_the_arrows_mean_the_same_on_gymnasiums_grids(explore):
    user = explore(gym.make("FrozenLake-v1", is_slippery=False), gamma=0.9)
    user.press("k down down right down right right")
    assert (user.session.walk.moment.state, user.session.walk.moment.total_reward) == (15, 1)
    assert user.point(0) < user.point(4) < user.point(1)


def test_other_problems_offer_their_legal_actions_in_turn(explore):
    user = explore("CoinGambler-v0")
    user.press("k left return")
    assert [(move.action, move.regret) for move in user.session.walk.moves] == [(50, 0)]


def test_a_rollout_follows_the_unfinished_policy_and_keeps_to_a_horizon(explore):
    user = explore("CarRental-v0", horizon=5)
    user.press("right right r")
    user.wait(2)
    moves = user.session.walk.moves
    assert [m.action for m in moves] == [user.solution.plan(moves[t].state, t) for t in (0, 1)]


def test_a_walk_waits_for_the_optimum_and_the_window_does_not(explore, monkeypatch):
    release = threading.Event()
    monkeypatch.setattr(
        session, "solve", lambda mdp, **how: release.wait(30) and dp.solve(mdp, **how)
    )
    user = explore()
    user.post(pygame.KEYDOWN, key=pygame.K_k)
    user.post(pygame.KEYDOWN, key=pygame.K_q)
    assert (user.controls.q, user.session.walk, user.session.busy) == (True, None, True)
    release.set()
    user.settle()
    assert user.session.walk.by_hand


def test_a_walk_with_no_optimum_says_why(explore):
    user = explore("CarRental-v0", gamma=0.999)
    user.press("h r")
    assert user.session.walk is None
    assert "no limit" in user.session.failure


def test_a_wide_picture_takes_the_clicks_of_the_side_panel(explore):
    user = explore(CLIFF_WALKING)
    user.press("w")
    assert SIDE.collidepoint(user.point(11))
    user.click(11)
    assert user.controls.selected == 11


def test_the_outline_of_a_thin_bar_hides_little(explore):
    user, bars = explore(TAXI), VIEW.move_to(height=170)
    user.press("q")
    before = np.frombuffer(user.pixels(bars), np.uint8)
    user.click(1)
    assert (np.frombuffer(user.pixels(bars), np.uint8) != before).mean() < 0.02


def test_a_large_room_zooms_in_on_the_pointer(explore):
    user = explore(gym.make("SweepRobot-v0", layout=Room.random(200, seed=0)))
    user.press("right")
    state = 200 * 150 + 40
    user.turn_wheel(pointer := user.point(state), 8)
    easel = user.controls.easel
    assert (easel.subject.panels[0].cells.shape, easel.state_at(pointer)) == ((7, 7), state)
    user.click(state)
    assert user.controls.selected == state
    user.turn_wheel(VIEW.center, -10)
    assert user.controls.easel.subject.panels[0].cells.shape == (200, 200)


def test_explore_returns_the_step_on_the_screen_at_escape(explore, monkeypatch):
    keys, show = [pygame.K_RIGHT, pygame.K_RIGHT, pygame.K_ESCAPE], window.Window.show

    def type_a_key(self, seconds):
        pygame.event.post(pygame.Event(pygame.KEYDOWN, key=keys.pop(0) if keys else 0))
        show(self, seconds)

    monkeypatch.setattr(window, "has_display", lambda: True)
    monkeypatch.setattr(window, "Explorer", Patient)
    monkeypatch.setattr(window.Window, "show", type_a_key)
    solution = dp.explore("SweepRobot-v0")
    assert (solution.sweeps, solution.mdp.layout.title) == (2, "Sweeping robot")


class Patient(window.Explorer):
    def update(self, seconds):
        super().update(seconds)
        while self.session.busy:
            super().update(0)
        return True


def test_cells_are_numbered_and_a_backups_successors_are_outlined(explore):
    user = explore()
    assert {str(n) for n in range(25)} <= {
        text.get_text() for text in user.controls.easel.subject.panels[0].ax.texts
    }
    user.click(6)

    def outlined(state):
        cell = user.controls.easel.rects_of(state)[0][1]
        edges = (
            pygame.Rect(0, 0, 8, 8).move_to(center=at)
            for at in (cell.midtop, cell.midbottom, cell.midleft, cell.midright)
        )
        return sum(bytes(GREEN) in user.pixels(edge) for edge in edges) >= 3

    assert [state for state in range(1, 19) if outlined(state)] == [1, 5, 7, 11]


def test_a_sweep_goes_state_by_state_as_in_the_courses_example(explore):
    user = explore(planner=dp.PolicyEvaluation("uniform", on="q"))
    user.press(". .")
    assert user.controls.inspected == 2
    assert user.session.sheet.q_values[2, 2] == pytest.approx(0.267, abs=5e-4)
    assert not user.session.sheet.q_values[7].any()
    user.press(". . . . . . ,")
    totals = [backup.total for backup in user.session.backups(7)]
    assert totals == pytest.approx([-10, 0.071, 0.107, 0], abs=5e-4)
    user.press("right")
    assert (user.session.sweep, user.solution.sweeps) == (None, 1)


@pytest.mark.parametrize("on", ["v", "q"])
@pytest.mark.parametrize("in_place", [True, False])
@pytest.mark.parametrize("kind", [dp.ValueIteration, dp.PolicyEvaluation, dp.PolicyIteration])
def test_each_states_backup_gives_the_value_that_the_sweep_wrote(kind, in_place, on):
    run = Session("SweepRobotStochastic-v0", kind(in_place=in_place, on=on), {})
    for _ in range(2 * 22):
        run.step_state(1)
        run.tick(0)
        while run.busy:
            run.tick(0)
        state = run.sweep.state
        totals = [backup.total for backup in run.backups(state)]
        expected = max(totals) if kind is dp.ValueIteration else np.mean(totals)
        assert run.sheet.values[state] == pytest.approx(expected)
    assert (run.planning.position, state) == (2, 24)


def test_a_step_that_is_no_plain_sweep_is_shown_whole(explore):
    user = explore(planner=dp.ValueIteration(order=range(24, -1, -1)))
    user.press(".")
    assert (user.session.sweep, user.solution.sweeps) == (None, 1)
    assert "no sweep" in user.session.failure


@pytest.mark.parametrize(
    "env_id", ["SweepRobot-v0", "SmallGrid-v0", "Dice18-v0", "FourByThree-v0", "CoinGambler-v0"]
)
def test_policy_iterations_sweeps_lead_to_its_own_steps(env_id):
    planner = dp.PolicyIteration()
    own = list(dp.iterate(env_id, planner))
    steps = list(lesson(own[0].mdp, planner, {}))
    improvements = [step.solution for step in steps if not step.to_improvement]
    assert [each.values.tolist() for each in improvements] == [each.values.tolist() for each in own]
    assert steps[1].words == "Policy 0: evaluation sweep 2"
    for sweep, step in pairwise(steps):
        if sweep.to_improvement == 1 and "in full" not in step.words:
            assert sweep.solution.values == pytest.approx(step.solution.values, abs=1e-5)


def test_the_improvements_of_car_rental_are_the_textbooks(explore):
    user, said = explore("CarRental-v0", dp.PolicyIteration(initial_policy=np.full(441, 5))), []
    for _ in range(5):
        user.press("right")
        assert user.solution.evaluated
        user.press("e")
        said.append(user.session.planning.step.words)
    changes = enumerate([318, 272, 79, 8])
    assert said[:4] == [f"Policy {n} improved in {count} states" for n, count in changes]
    assert said[4].startswith("Policy 4 is stable")


def test_the_buttons_and_the_help(explore):
    user = explore()

    def click(name):
        place = next(rect for rect, button in user.controls.buttons() if button.name == name)
        user.post(pygame.MOUSEBUTTONDOWN, pos=place.center, button=pygame.BUTTON_LEFT)
        user.settle()

    for name in "Next step", "Next step", "Back", "Show Q":
        click(name)
    assert (user.solution.sweeps, user.controls.q) == (1, True)
    plain = user.pixels()
    click("Help")
    assert user.pixels() != plain
    user.click(3)
    assert (user.pixels(), user.controls.selected) == (plain, None)


@pytest.mark.parametrize("wall", [12, 19])
def test_a_rollout_never_starts_in_a_wall_or_after_the_end(explore, wall):
    user = explore()
    user.click(wall)
    user.press("r")
    assert user.session.env.room.cell_at(user.session.walk.moment.state) is Cell.FLOOR


def test_a_grid_of_ones_own_is_played_with_the_arrows(explore):
    table = gym.make("FrozenLake-v1", is_slippery=False).unwrapped.P
    user = User(Session(table, "value_iteration", {"gamma": 0.9}, seed=0, shape=(4, 4)))
    user.click(0)
    user.press("k down down right down right right")
    user.close()
    assert (user.session.walk.moment.state, user.session.walk.moment.total_reward) == (15, 1)

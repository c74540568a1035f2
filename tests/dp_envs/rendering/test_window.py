"""The `human` mode: its window, and how a rollout ends when that is closed."""

import copy
import pickle

import gymnasium as gym
import numpy as np
import pygame
import pytest

from dp_envs import ENV_IDS, TabularEnv
from dp_envs.rendering import Window, to_array

ESCAPE = pygame.Event(pygame.KEYDOWN, key=pygame.K_ESCAPE)


@pytest.fixture(autouse=True)
def quick_invisible_windows(monkeypatch):
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    monkeypatch.setitem(TabularEnv.metadata, "render_fps", 10_000)


@pytest.fixture
def native_windows(monkeypatch):
    """Every window that pygame opens, in order."""
    opened, open_window = [], pygame.Window

    def record(*arguments, **options):
        opened.append(open_window(*arguments, **options))
        return opened[-1]

    monkeypatch.setattr(pygame, "Window", record)
    return opened


def watch(env_id="CarRental-v0", render_mode="human"):
    env = gym.make(env_id, render_mode=render_mode).unwrapped
    env.reset(seed=0)
    return env


@pytest.mark.parametrize("render_mode", ["rgb_array", "human"])
@pytest.mark.parametrize("env_id", ENV_IDS)
def test_an_environment_can_be_copied_after_rendering(env_id, render_mode):
    with watch(env_id, render_mode) as env:
        env.step(1)
        env.render()
        for twin in (copy.deepcopy(env), pickle.loads(pickle.dumps(env))):
            with twin:
                twin.render()
                assert np.array_equal(twin.scene.frame(twin.moment), env.scene.frame(env.moment))
        assert not env.step(1)[3]


def test_the_window_shows_each_step(native_windows):
    with watch() as env:
        env.step(8)
        [window] = native_windows
        assert np.array_equal(to_array(window.get_surface()), env.scene.frame(env.moment))


@pytest.mark.parametrize("event", [ESCAPE, pygame.Event(pygame.QUIT)])
def test_dismissing_the_window_truncates_until_close(event, native_windows):
    with gym.make("CarRental-v0", render_mode="human") as env:
        assert env.unwrapped.window_closed is False
        env.reset(seed=0)
        pygame.event.post(pygame.Event(pygame.KEYDOWN, key=pygame.K_a))
        assert env.step(5)[3] is False
        pygame.event.post(event)
        assert env.step(5)[3] is True
        assert env.unwrapped.window_closed is True
        with pytest.raises(pygame.error):
            native_windows[0].get_surface()
        env.reset(), env.render()
        assert env.step(5)[3] is True
        assert len(native_windows) == 1

        env.close()
        env.reset()
        assert env.step(5)[3] is False
        assert len(native_windows) == 2


def test_closing_one_window_leaves_the_other(native_windows):
    with watch() as first, watch() as second:
        pygame.event.post(pygame.Event(pygame.WINDOWCLOSE, window=native_windows[0]))
        assert not second.step(5)[3]
        assert first.step(5)[3]
        first.close()
        pygame.event.post(pygame.Event(pygame.KEYDOWN, key=pygame.K_ESCAPE, window=None))
        assert not second.step(5)[3]
        assert len(native_windows) == 2


def test_a_rollout_survives_other_code_quitting_pygame(native_windows):
    with watch() as env:
        pygame.display.quit()
        pygame.quit()
        pygame.display.init()
        assert not env.step(5)[3]
        shown = to_array(native_windows[-1].get_surface())
        assert np.array_equal(shown, env.scene.frame(env.moment))


def test_a_window_hands_over_each_event_once():
    window = Window((50, 50), "Test")
    pygame.event.post(pygame.Event(pygame.MOUSEBUTTONDOWN, pos=(3, 4), button=1))
    window.show()
    clicks = [event.pos for event in window.events() if event.type == pygame.MOUSEBUTTONDOWN]
    assert clicks == [(3, 4)]
    assert window.events() == []
    pygame.event.post(ESCAPE)
    window.show(seconds=5)
    assert window.closed


def test_a_resized_window_scales_the_picture_and_the_pointer(native_windows):
    window = Window((100, 50), "Test")
    window.surface.fill("red")
    [native] = native_windows
    assert native.resizable
    native.size = 400, 400
    window.show()
    reds = (to_array(native.get_surface())[..., 0] > 200).nonzero()
    assert [(each.min(), each.max()) for each in reds] == [(100, 299), (0, 399)]
    pygame.event.post(pygame.Event(pygame.MOUSEBUTTONDOWN, pos=(200, 140), window=native))
    assert [event.pos for event in window.events() if hasattr(event, "pos")] == [(50, 10)]
    window.close()


def test_a_window_opens_within_the_screen_and_f_fills_it(native_windows):
    window = Window((6000, 1500), "Test")
    [native], (width, height) = native_windows, pygame.display.get_desktop_sizes()[0]
    for size in (width, height), (width, width // 4):
        pygame.event.post(pygame.Event(pygame.KEYDOWN, key=pygame.K_f))
        window.show()
        assert native.size == size
    window.close()


def test_a_larger_window_is_drawn_again_and_not_blurred(native_windows):
    with watch("SweepRobot-v0") as env:
        [native] = native_windows
        native.size = 1920, 1440
        env.render()
        sharp = to_array(native.get_surface())
        small = pygame.surfarray.make_surface(env.scene.frame(env.moment).swapaxes(0, 1))
    blurred = to_array(pygame.transform.smoothscale(small, (1920, 1440)))
    assert np.abs(sharp.astype(int) - blurred).mean() < 4
    edges = [(np.abs(np.diff(each[..., 0].astype(int))) > 150).sum() for each in (sharp, blurred)]
    assert edges[0] > 10 * edges[1] + 1000

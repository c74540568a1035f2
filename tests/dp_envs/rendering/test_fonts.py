"""Letters beyond Latin, in scenes and in figures."""

import numpy as np
import pygame
import pytest

import dp_planners as dp
from dp_envs import MDP, TabularEnv
from dp_envs.rendering import draw_text, fonts, to_array

PAIRS = [("高电量", "低电量"), ("ひらがな", "カタカナ"), ("충전", "대기"), ("→", "↑")]


def model(label):
    return MDP.from_function(lambda s, a: [(1.0, s, 1, True)], [label], ["go"])


def scene(label):
    env = TabularEnv(model(label), "rgb_array")
    env.reset(seed=0)
    return env.render()


@pytest.mark.parametrize(
    "draw", [scene, lambda label: dp.plot(model(label))], ids=["scene", "plot"]
)
@pytest.mark.parametrize(("one", "other"), PAIRS)
def test_different_letters_look_different(draw, one, other):
    if fonts.font_with(one[0]) is None:
        pytest.skip("needs a font with Chinese, Japanese and Korean, such as fonts-noto-cjk")
    assert draw(one).tobytes() != draw(other).tobytes()


def test_with_no_such_font_it_says_once_what_to_install(monkeypatch, caplog, tmp_path):
    monkeypatch.setattr(fonts, "_system_fonts", list)
    fonts._say_what_to_install.cache_clear()
    # No other test uses these letters, so no font is remembered for them.
    scene("鼎鑫")
    dp.plot(model("麒麟"), tmp_path / "plan.svg")
    (record,) = caplog.records
    assert "fonts-noto-cjk" in record.message
    assert "麒麟" in (tmp_path / "plan.svg").read_text(encoding="utf-8")


@pytest.mark.parametrize("size", [17, 19, 22, 26])
def test_letters_are_evenly_spaced(size):
    surface = pygame.Surface((400, 40))
    draw_text(surface, "l" * 30, (4, 20), size, (255, 255, 255), anchor="midleft")
    ink = to_array(surface)[..., 0].sum(axis=0, dtype=float)
    strokes = np.split(
        np.arange(400), np.flatnonzero((ink[1:-1] < ink[:-2]) & (ink[1:-1] <= ink[2:])) + 1
    )
    centres = [np.average(each, weights=ink[each]) for each in strokes if ink[each].any()]
    assert len(centres) == 30
    assert np.ptp(np.diff(centres)) < 0.5

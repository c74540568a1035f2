"""Notebooks, the player in a real browser, and the keys of `play`."""

import itertools
import os
import pickle
import shutil
import sys
from types import SimpleNamespace

import pygame
import pytest
from bs4 import BeautifulSoup
from IPython.core.interactiveshell import InteractiveShell
from IPython.utils.capture import capture_output
from selenium import webdriver
from selenium.webdriver import Keys
from selenium.webdriver.support.ui import Select, WebDriverWait
from traitlets.config import Config

import dp_planners as dp
from dp_planners.viewer.drawing import playback

NASTY = "</script><script>document.title='broken'</script>$1$"
LABELLED = dp.MDP.from_function(lambda s, a: [(1.0, s, 1, True)], ["<i>here</i>"], [NASTY])
QUIET = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync"
)


@pytest.fixture
def notebook(monkeypatch, tmp_path):
    """Runs a function as a cell would, and returns the HTML that it displays."""
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path / "ipython"))
    # A shell replaces the main module, which this puts back afterwards.
    monkeypatch.setitem(sys.modules, "__main__", sys.modules["__main__"])
    shell = InteractiveShell.instance(config=Config(HistoryManager={"enabled": False}))

    def run(cell):
        with capture_output() as captured:
            cell()
        return [output.data["text/html"] for output in captured.outputs]

    yield run
    shell.cleanup()
    InteractiveShell.clear_instance()


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    chromium, driver = shutil.which("chromium"), shutil.which("chromedriver")
    if not (chromium and driver):
        pytest.skip("needs chromium and chromedriver on PATH")
    options = webdriver.ChromeOptions()
    options.binary_location = chromium
    flags = [*QUIET.split(), f"--user-data-dir={tmp_path_factory.mktemp('profile')}"]
    for flag in flags + ["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0):
        options.add_argument(flag)
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as opened:
        yield opened


def parts(browser, number=0):
    player = browser.find_elements("css selector", ".dp-player")[number]
    names = "img", "input", "output", "[data-play]", "select"
    return [player.find_element("css selector", name) for name in names]


def test_the_page_slides_plays_and_pauses(browser, tmp_path):
    last = dp.record("SweepRobot-v0", tmp_path / "sweeps.html")
    browser.get((tmp_path / "sweeps.html").as_uri())
    image, slider, caption, button, speed = parts(browser)
    first = image.get_attribute("src")
    assert caption.text.startswith("1 sweep,")
    slider.send_keys(Keys.RIGHT, Keys.RIGHT)
    assert caption.text.startswith("3 sweeps,")
    assert image.get_attribute("src") != first
    WebDriverWait(browser, 20).until(lambda _: image.get_property("naturalWidth") == 1000)
    slider.send_keys(Keys.HOME)
    assert image.get_attribute("src") == first
    Select(speed).select_by_value("0.5")
    button.click()
    assert button.text == "Pause"
    button.click()
    assert button.text == "Play"
    Select(speed).select_by_value("4")
    button.click()
    WebDriverWait(browser, 20).until(lambda _: "converged" in caption.text)
    assert (slider.get_property("value"), button.text) == (str(last.sweeps - 1), "Play")
    assert browser.execute_script("return performance.getEntriesByType('resource')") == []


def test_saved_players_work_apart_and_labels_stay_text(browser, notebook, tmp_path):
    (output,) = notebook(lambda: dp.play(LABELLED, seed=0))
    (saved := tmp_path / "saved.html").write_text(f"<title>whole</title>{output * 2}", "utf-8")
    browser.get(saved.as_uri())
    parts(browser, 1)[1].send_keys(Keys.END)
    assert parts(browser, 0)[2].text.startswith("Step 0")
    assert NASTY in parts(browser, 1)[2].text
    assert browser.title == "whole"


@pytest.mark.parametrize(
    ("cell", "frames"),
    [
        (lambda: dp.explore("SweepRobot-v0"), 6),
        (lambda: dp.record("SweepRobot-v0", max_iterations=2), 2),
        (lambda: dp.play("CarRental-v0", max_steps=3), 4),
    ],
)
def test_a_notebook_gets_one_player(notebook, cell, frames):
    (output,) = notebook(cell)
    page = BeautifulSoup(output, "html.parser")
    assert page.input["max"] == str(frames - 1)
    assert page.img["src"].startswith("data:image/png")


def test_a_notebook_sees_policy_iterations_sweeps_and_improvements(notebook):
    (output,) = notebook(lambda: dp.explore("SmallGrid-v0", "policy_iteration"))
    assert output.index("Policy 0: evaluation sweep 3") < output.index("Policy 0 improved")


def test_outside_a_notebook_a_recording_needs_a_path():
    with pytest.raises(ValueError, match="needs a path"):
        dp.record("SweepRobot-v0")


def test_tables_show_as_tables(notebook):
    def cells(markup):
        return [cell.text.strip() for cell in BeautifulSoup(markup, "html.parser")("td")]

    assert cells(dp.describe("SweepRobot-v0")._repr_html_())[:2] == ["1.229", "1.536"]
    assert cells(dp.describe(LABELLED)._repr_html_()) == ["<i>here</i>", "1.000", NASTY]
    assert cells(dp.compare("Dice18-v0", "auto")._repr_html_())[0] == "auto"
    traced = notebook(lambda: dp.trace("SweepRobot-v0", max_iterations=2))
    assert [len(cells(step)) for step in traced] == [50, 50]
    assert pickle.loads(pickle.dumps(text := dp.describe(LABELLED))) == text


def test_the_keys_pause_step_and_speed_up_a_rollout(monkeypatch):
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    monkeypatch.setattr(playback, "has_display", lambda: True)
    # A minute passes at each look at the keys, so only a pause can hold a moment on the screen.
    clock = itertools.count(step=60)
    monkeypatch.setattr(playback, "time", SimpleNamespace(monotonic=lambda: next(clock)))
    keys = iter(["space", "a", "a", "right", "up", "left", "space"])
    seen, draw = [], playback.Screening._draw

    def press(window):
        return [pygame.Event(pygame.KEYDOWN, key=pygame.key.key_code(next(keys, "a")))]

    def noted(screening, moment, surface):
        seen.append((moment.steps, screening.speed))
        draw(screening, moment, surface)

    monkeypatch.setattr(playback.Window, "events", press)
    monkeypatch.setattr(playback.Screening, "_draw", noted)
    assert len(dp.play("RiverSwim-v0", max_steps=3, seed=0)) == 1
    assert seen == [(0, 1), (1, 1), (2, 1), (2, 2), (1, 2), (1, 2), (2, 2), (3, 2)]

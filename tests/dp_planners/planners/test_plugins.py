"""An outside package is really installed, and its planner is then known by name."""

import json
import os
import subprocess
import sys
import zipfile

import pytest

import dp_planners as dp

FILES = {
    "outside/__init__.py": """
from dp_planners import Planner

class HalfSteps(Planner):
    def steps(self, task):
        values = task.values
        while True:
            values = (values + task.bellman.backup(values).values) / 2
            yield values

class Crashing(Planner):
    def steps(self, task):
        yield task.values + 1
        raise RuntimeError("the plugin tripped")
""",
    "outside/broken.py": "import a_library_that_is_missing",
    "outside-1.0.dist-info/METADATA": "Metadata-Version: 2.1\nName: outside\nVersion: 1.0\n",
    "outside-1.0.dist-info/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
    "outside-1.0.dist-info/entry_points.txt": """
[dp_planners.planners]
half_steps = outside:HalfSteps
crashing = outside:Crashing
broken = outside.broken:Planner
""",
}


@pytest.fixture(scope="module")
def python(tmp_path_factory):
    """Runs a Python in which the package is installed."""
    folder = tmp_path_factory.mktemp("plugin")
    wheel, site = folder / "outside-1.0-py3-none-any.whl", folder / "site"
    record = "outside-1.0.dist-info/RECORD"
    with zipfile.ZipFile(wheel, "w") as archive:
        for name, text in FILES.items():
            archive.writestr(name, text)
        archive.writestr(record, "".join(f"{name},,\n" for name in [*FILES, record]))
    install = ["-m", "pip", "install", "--quiet", "--no-index", "--target", site, wheel]
    subprocess.run([sys.executable, *install], check=True)
    path = os.pathsep.join(filter(None, [str(site), os.environ.get("PYTHONPATH")]))

    def run(*arguments):
        variables = os.environ | {"PYTHONPATH": path}
        command = [sys.executable, *arguments]
        return subprocess.run(command, env=variables, capture_output=True, text=True)

    return run


@pytest.fixture
def command(python):
    return lambda line: python("-m", "dp_planners", *line.split())


def test_the_library_knows_the_plugin_by_name(python):
    code = (
        "import json, dp_planners as dp; plan = dp.solve('Dice18-v0', 'half_steps');"
        "print(json.dumps([dp.planner_names(), plan.method, plan.values[0]]))"
    )
    names, method, value = json.loads(python("-c", code).stdout)
    assert set(names) - set(dp.planner_names()) == {"half_steps", "crashing"}
    assert (method, value) == ("half steps", pytest.approx(1.2818, abs=1e-5))


def test_the_command_knows_the_plugin_by_name(command):
    printed = json.loads(command("solve SweepRobot-v0 --planner half_steps --json").stdout)
    assert printed["method"] == "half steps"
    assert printed["values"] == pytest.approx(dp.solve("SweepRobot-v0").values, abs=1e-6)


def test_list_shows_a_broken_plugin_with_its_reason(command):
    result = command("list")
    working, broken = result.stdout.split("Broken plugins")
    assert (result.returncode, result.stderr) == (0, "")
    assert "half_steps" in working
    assert "broken" not in working
    assert "a_library_that_is_missing" in broken


def test_choosing_a_broken_plugin_gets_one_line(command):
    result = command("solve Dice18-v0 --planner broken")
    (message,) = result.stderr.splitlines()
    assert result.returncode == 2
    assert "a_library_that_is_missing" in message


@pytest.mark.parametrize("name", ["solve", "trace", "compare"])
def test_a_plugin_that_crashes_gets_one_line_that_says_where(command, name):
    result = command(f"{name} Dice18-v0 --planner crashing")
    (message,) = result.stderr.splitlines()
    assert result.returncode == 2
    assert "RuntimeError" in message
    assert message.endswith("__init__.py:14: the plugin tripped")


def test_compare_outlives_a_plugin_that_crashes(command):
    trials = json.loads(command("compare SmallGrid-v0 --json").stdout)["planners"]
    failures = {trial["planner"]: trial["failure"] for trial in trials}
    assert "the plugin tripped" in failures.pop("crashing")
    assert "half_steps" in failures
    assert not any(failures.values())

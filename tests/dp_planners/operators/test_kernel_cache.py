"""The cache of compiled kernels, on a copy of the package."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import dp_planners as dp

PROGRAM = """
import sys, numpy as np, dp_planners as dp
mdp = dp.MDP.from_arrays(np.full((1, 600, 600), 1 / 600), np.arange(600.0))
planner = dp.ValueIteration(in_place=False)
step = dp.solve(mdp, planner, gamma=0.5, max_iterations=1, initial_values=np.ones(600))
assert "numba" in sys.modules and dp.__file__.startswith(sys.argv[1])
print(step.values[0].round(6))
"""


@pytest.fixture
def operators(tmp_path):
    package = tmp_path / "dp_planners"
    shutil.copytree(Path(dp.__file__).parent, package, ignore=shutil.ignore_patterns("__pycache__"))
    return package / "operators"


def first_value(folder, prelude="", **variables):
    command = [sys.executable, "-B", "-c", prelude + PROGRAM, str(folder)]
    inherited = {name: text for name, text in os.environ.items() if name != "NUMBA_CACHE_DIR"}
    return float(subprocess.check_output(command, cwd=folder, env=inherited | variables))


def test_kernels_run_where_no_cache_can_be_written(tmp_path, operators):
    # A file in each cache folder's place refuses even a user who may write anywhere.
    for blocked in operators / "__pycache__", tmp_path / "home":
        blocked.touch()
    homeless = dict.fromkeys(["HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"], f"{tmp_path}/home")
    assert first_value(tmp_path, **homeless) == 0.5


@pytest.mark.skipif(os.name != "posix", reason="needs a limit on the size of files")
def test_kernels_run_when_the_disk_fills(tmp_path, operators):
    full = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (4000, 4000))"
    assert first_value(tmp_path, full) == 0.5
    assert not list(operators.glob("__pycache__/*.nbc"))
    assert first_value(tmp_path) == 0.5
    assert list(operators.glob("__pycache__/*.nbc"))


def test_an_edit_to_what_kernels_call_compiles_them_again(tmp_path, operators):
    assert first_value(tmp_path) == 0.5
    source = operators / "compiler.py"
    source.write_text(source.read_text().replace("total = 0.0", "total = 1.0"))
    assert first_value(tmp_path) == 1

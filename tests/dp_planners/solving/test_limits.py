"""Under a process's own limit on memory a call works or is refused, and Ctrl-C stops it."""

import os
import signal
import subprocess
import sys
import time

import psutil
import pytest

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's limits and signals")

PRELUDE = """
import resource, signal, numpy as np, psutil, scipy.optimize, dp_planners as dp
from gymnasium import make
from dp_envs import MDP, Room
signal.signal(signal.SIGINT, signal.default_int_handler)

def leave(megabytes, kind="AS"):
    use = psutil.Process().memory_info()
    limit = (use.vms if kind == "AS" else use.data) + megabytes * 10**6
    resource.setrlimit(getattr(resource, "RLIMIT_" + kind), (limit, limit))

def mixing(n_states, n_actions):
    random = np.random.default_rng(0)
    to = random.integers(n_states, size=(n_states, n_actions, 3))
    return MDP.from_outcomes(1 / 3, to, random.random((n_states, n_actions, 1)), gamma=0.99)
"""
# Each thread takes address space, so the cores would otherwise decide what fits.
FEW_THREADS = os.environ | {"OPENBLAS_NUM_THREADS": "2"}


def last_words(program):
    command = [sys.executable, "-c", f"{PRELUDE}dp.set_threads(2)\n{program}"]
    return subprocess.run(command, capture_output=True, text=True, env=FEW_THREADS).stderr


@pytest.mark.parametrize(
    ("program", "named"),
    [
        ("leave(500); make('CoinGambler-v0', goal=14000)", "goal=14000"),
        ("leave(500, 'DATA'); make('SmallGrid-v0', size=3000)", "size=3000"),
        ("leave(500); make('Dice18-v0', target=5_000_000)", "target=5000000"),
        ("leave(500); make('CarRental-v0', max_cars=2000)", "max_cars=2000"),
        ("leave(500); make('SweepRobot-v0', layout=Room.random(2000))", "this layout"),
        (
            "leave(500); MDP.from_outcomes(0.1, np.zeros((10**6, 1, 1), int), np.zeros((9, 10)))",
            "90,000,000 transitions",
        ),
        (
            "a = np.zeros((10**6, 9), int); leave(200); "
            "MDP.from_factors([a, a], a, [np.eye(1000)] * 2)",
            "1,000,000 states",
        ),
        ("m = mixing(400_000, 4); leave(100); dp.solve(m)", "solving a model"),
        (
            "leave(500); dp.solve(make('CarRental-v0', max_cars=60), 'linear_program')",
            "joint table",
        ),
        ("leave(400); dp.solve(make('CarRental-v0', max_cars=30), 'linear_program')", "listing"),
        ("m = mixing(100_000, 4); leave(400); dp.solve(m, 'linear_program')", "linear program"),
    ],
)
def test_what_cannot_fit_is_refused_by_name(program, named):
    error = last_words(program).splitlines()[-1]
    assert error.startswith("ValueError")
    assert named in error
    assert "under this process's limit" in error


@pytest.mark.parametrize(
    "program",
    [
        "leave(400); make('CoinGambler-v0', goal=2000)",
        "leave(400); make('Dice18-v0', target=400_000)",
        "leave(400); make('SweepRobotStochastic-v0', layout=Room.random(550))",
        "leave(400); make('CarRental-v0', max_cars=550)",
        "leave(2000); dp.solve(make('CoinGambler-v0', goal=1500), dp.PolicyIteration(epsilon=0.1))",
    ],
)
def test_what_is_just_allowed_does_fit(program):
    assert last_words(program) == ""


def started(program, **options):
    command = [sys.executable, "-c", PRELUDE + program]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, **options)


FACTORISING = """
from dp_planners.numerics.factors import factoring_cost, solved_by_factors
from dp_planners.operators.models import bellman_of
system = scipy.sparse.eye_array(18_000) - 0.99 * bellman_of(mixing(18_000, 1), 0.99).matrix()
"""


@pytest.mark.parametrize(
    ("setup", "call"),
    [
        ("", "dp.solve(mixing(30_000, 4), 'linear_program')"),
        (FACTORISING, "solved_by_factors(system, np.ones(18_000), factoring_cost(system))"),
    ],
    ids=["linear program", "factorisation"],
)
def test_ctrl_c_stops_a_long_native_call(setup, call):
    with started(f"{setup}try: {call}\nexcept KeyboardInterrupt: print('stopped')") as process:
        try:
            workers = []
            while process.poll() is None and not any(w.cpu_times().user > 2 for w in workers):
                time.sleep(0.05)
                workers = psutil.Process(process.pid).children()
            process.send_signal(signal.SIGINT)
            assert process.communicate(timeout=10) == (b"stopped\n", b"")
        finally:
            process.kill()
    assert process.returncode == 0
    assert not any(worker.is_running() for worker in workers)


def test_ctrl_c_is_not_lost_in_the_compiler(tmp_path):
    program = """
from numba.core.codegen import CPUCodeLibrary as Library
from dp_planners.operators.jit import compiled
from dp_planners.operators.kernels import count_entries
notify = Library._object_compiled_hook

def press_in_a_callback(*arguments):
    signal.raise_signal(signal.SIGINT)
    notify(*arguments)

Library._object_compiled_hook = press_in_a_callback
try: compiled(count_entries)(*(np.zeros(size, np.uint32) for size in (2, 1, 2)))
except KeyboardInterrupt: print('stopped')
"""
    with started(program, env=os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}) as process:
        assert process.communicate() == (b"stopped\n", b"")

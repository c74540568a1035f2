"""device="cuda". Numba picks a GPU or its simulator on import, so each gets a process."""

import os
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

import dp_planners as dp

needs_extra = pytest.mark.skipif(find_spec("numba_cuda") is None, reason="needs the cuda extra")


def python(*arguments, **environment):
    environment = os.environ | {"NUMBA_ENABLE_CUDASIM": "0"} | environment
    return subprocess.run(
        [sys.executable, *arguments], env=environment, capture_output=True, text=True
    )


def assert_checks_pass(**environment):
    result = python("-m", "pytest", "-q", Path(__file__).with_name("cuda_checks.py"), **environment)
    assert result.returncode == 0, result.stdout


def test_in_the_simulator():
    assert_checks_pass(NUMBA_ENABLE_CUDASIM="1")


@needs_extra
def test_on_a_gpu():
    if python("-c", "from numba import cuda; assert cuda.is_available()").returncode:
        pytest.skip("needs a GPU")
    assert_checks_pass()


@needs_extra
def test_the_kernels_compile_for_a_current_architecture():
    program = """
from numba import cuda, float64 as f, int32, int64 as n
from dp_planners.devices.cuda import kernels, stage_kernel
from types import SimpleNamespace
# Numba asks the GPU which architecture to compile a device function for.
cuda.dispatcher.get_current_device = lambda: SimpleNamespace(compute_capability=(9, 0))
v, i, summary = f[::1], int32[::1], f[:, ::1]
for kernel, types in [
    (kernels.back_up, (i, n, i, i, v, v, f, n, n, v, v, i, summary, n)),
    (kernels.back_up, (i, n, n[::1], i, v, v, f, n, n, v, v, i, summary, n)),
    (stage_kernel.decide_all, (i, i, i, v, v, v, f, f, f, f, v, v, i, v, v)),
    (stage_kernel.decide_all, (i, n[::1], i, v, v, v, f, f, f, f, v, v, i, v, v)),
    (kernels.combine, (v, f, v, f, f, v, summary, n)),
    (kernels.count_differences, (i, i, n[::1])),
]:
    print(cuda.compile_ptx(kernel.py_func, types, cc=(9, 0))[0].count(".target sm_90"))
"""
    result = python("-c", program)
    assert result.stdout.split() == ["1"] * 6, result.stderr


@pytest.mark.parametrize(
    ("setup", "message"),
    [
        ("sys.modules['numba_cuda'] = None", "cuda extra"),
        pytest.param("", "found no (NVIDIA driver|usable GPU)", marks=needs_extra),
    ],
)
def test_what_is_missing_is_named(setup, message):
    program = f"""
import sys, pytest, dp_planners as dp
assert not any(name.startswith(("numba.cuda", "cuda.")) for name in sys.modules)
{setup}
with pytest.raises(dp.DeviceError, match={message!r}):
    dp.solve("SweepRobot-v0", device="cuda")
"""
    result = python("-c", program, CUDA_VISIBLE_DEVICES="")
    assert result.returncode == 0, result.stderr


@pytest.mark.parametrize(
    "options",
    [
        {"planner": "policy_iteration"},
        {"planner": "prioritized_sweeping"},
        {"planner": "linear_program"},
        {"planner": dp.ValueIteration(in_place=True)},
        {"planner": dp.ValueIteration(on="q")},
        {"planner": dp.ValueIteration(order=range(441))},
        {"criterion": "average"},
    ],
)
def test_what_cannot_run_there_says_so(options):
    with pytest.raises(dp.DeviceError, match="cannot run on device='cuda'"):
        dp.solve("CarRental-v0", device="cuda", **options)

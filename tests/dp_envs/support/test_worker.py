"""A call in the worker process behaves as it would at home."""

import os
import warnings

import numpy as np
import psutil
import pytest

from dp_envs.support.threads import interruptible


def test_only_long_calls_leave_and_one_worker_serves_them_all():
    assert interruptible(os.getpid, work=1000) == os.getpid()
    assert interruptible(os.getpid) == interruptible(os.getpid) != os.getpid()


def test_results_errors_and_warnings_come_back():
    matrix = np.diag([2.0, 4.0])
    assert interruptible(lambda: np.linalg.solve(matrix, [1, 1])).tolist() == [0.5, 0.25]
    with pytest.raises(np.linalg.LinAlgError):
        interruptible(lambda: np.linalg.solve(0 * matrix, [1, 1]))
    with pytest.warns(UserWarning, match="mind"):
        interruptible(lambda: warnings.warn("mind", stacklevel=1))
    with np.errstate(divide="ignore"):
        assert interruptible(lambda: 1 / matrix)[0, 1] == np.inf


def test_a_worker_that_dies_is_replaced():
    with pytest.raises(ValueError, match="does not fit in memory"):
        interruptible(lambda: os._exit(1))
    idle = psutil.Process(interruptible(os.getpid))
    idle.kill()
    idle.wait()
    assert interruptible(os.getpid) != idle.pid

"""Models big enough for the kernels and for each of auto's methods, and the ways to run them."""

import multiprocessing
import os
import re
import select
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import gymnasium as gym
import numpy as np
import pytest
import scipy.sparse as sp
from toy_text import TAXI

import dp_planners as dp
from dp_envs import MDP, Room

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs fork or a terminal")


def random_model(n_states, n_actions, n_outcomes, *, reach=None, ending=0.0):
    """Successors lie anywhere, or within `reach` along a line."""
    rng = np.random.default_rng(0)
    shape = (n_states, n_actions, n_outcomes)
    steps = rng.integers(n_states, size=shape)
    if reach:
        steps = np.arange(n_states)[:, None, None] + rng.integers(-reach, reach + 1, shape)
    probabilities = rng.dirichlet(np.ones(n_outcomes), shape[:2])
    rewards = np.broadcast_to(rng.random((*shape[:2], 1)) - bool(ending), shape)
    return probabilities, steps.clip(0, n_states - 1), rewards, rng.random(shape) < ending


def slippery_grid(size):
    rng = np.random.default_rng(0)
    cells = np.indices((size, size)).reshape(2, -1, 1, 1)
    moves = np.array([[1, 0, -1, 0], [0, 1, 0, -1]])[:, None, None, :]
    targets = np.ravel_multi_index(tuple(cells + moves), (size, size), "clip").repeat(4, axis=1)
    costs = -rng.uniform(0.5, 1.5, size * size)
    return (
        np.broadcast_to(0.6 * np.eye(4) + 0.1, targets.shape),
        targets,
        costs[targets],
        targets == 0,
    )


def renumbered(arrays):
    order = np.random.default_rng(1).permutation(len(arrays[0]))
    probabilities, targets, rewards, ends = (array[order] for array in arrays)
    return probabilities, order.argsort()[targets], rewards, ends


def residual(arrays, solution):
    """What one more backup changes, and what the policy loses in it, in plain NumPy."""
    probabilities, targets, rewards, ends = arrays
    q = (probabilities * (rewards + solution.gamma * solution.values[targets] * ~ends)).sum(axis=2)
    chosen = q[np.arange(len(q)), solution.policy]
    return np.abs(q.max(axis=1) - solution.values).max(), (q.max(axis=1) - chosen).max()


FAMILIES = {
    "fast mixing": (lambda: random_model(20_000, 5, 5), 0.999, "modified policy iteration$"),
    "long rows": (lambda: random_model(500, 30, 40), 0.999, "modified policy iteration$"),
    "rare endings": (lambda: random_model(9000, 3, 4, ending=0.002), 0.9999, "modified"),
    "deterministic": (lambda: random_model(9000, 3, 1), 0.99999, "Gauss-Seidel|policy iteration"),
    "line": (lambda: random_model(4000, 3, 3, reach=1), 0.9999, "then policy iteration"),
    "grid": (lambda: slippery_grid(90), 0.999, "Gauss-Seidel"),
}


@pytest.mark.parametrize("shuffle", [False, True])
@pytest.mark.parametrize("family", FAMILIES)
def test_auto_suits_its_method_to_the_model(family, shuffle):
    build, gamma, method = FAMILIES[family]
    arrays = renumbered(build()) if shuffle else build()
    solution = dp.solve(MDP.from_outcomes(*arrays), gamma=gamma)
    assert re.search(method, solution.method)
    assert solution.error_bound <= 1e-6
    rounding = 1e-15 * np.abs(solution.values).max()
    assert max(residual(arrays, solution)) <= 2 * (1 - gamma) * solution.error_bound + rounding


@pytest.mark.parametrize("planner", dp.planner_names()[:5])
@pytest.mark.parametrize("gamma", [0.9, 1])
def test_planners_agree_on_a_larger_grid(planner, gamma):
    arrays = slippery_grid(60)
    solution = dp.solve(MDP.from_outcomes(*arrays), planner, gamma=gamma)
    probabilities, targets, rewards, ends = (a[np.arange(3600), solution.policy] for a in arrays)
    moves = sp.csr_array(((probabilities * ~ends).ravel(), targets.ravel(), 4 * np.arange(3601)))
    system = sp.eye_array(3600) - gamma * moves
    earned = sp.linalg.spsolve(system.tocsc(), (probabilities * rewards).sum(axis=1))
    assert np.abs(solution.values - earned).max() <= 2 * solution.error_bound + 1e-10
    assert residual(arrays, solution)[0] <= 2 * solution.error_bound


@pytest.mark.parametrize("convert", [np.array, sp.csr_array])
def test_dense_rows(convert):
    rng = np.random.default_rng(0)
    moves, rewards = rng.dirichlet(np.full(300, 0.3), 2400), rng.normal(0, 0.1, 2400)
    mdp = MDP.from_pairs(*np.divmod(np.arange(2400), 8), convert(moves), rewards, copy=False)
    for planner in dp.planner_names()[:4]:
        values = dp.solve(mdp, planner, gamma=0.95).values
        backup = (rewards + 0.95 * moves @ values).reshape(300, 8).max(axis=1)
        assert np.abs(backup - values).max() <= 0.05e-6


def test_car_rental_with_a_joint_table_of_over_a_terabyte():
    env = gym.make(
        "CarRental-v0", max_cars=200, max_move=50, request_rates=(30, 40), return_rates=(30, 20)
    )
    solution = dp.solve(env)
    for state in 0, 20_000, 40_400:
        outcomes = np.array(env.unwrapped.P[state][solution.plan(state)])
        backup = outcomes[:, 0] @ (
            outcomes[:, 2] + 0.9 * solution.values[outcomes[:, 1].astype(int)]
        )
        assert backup == pytest.approx(solution.values[state], abs=1e-6)
    with pytest.raises(ValueError, match="joint table"):
        dp.solve(env, "linear_program")


def solved_values(_=None):
    return dp.solve(MDP.from_outcomes(*random_model(30_000, 4, 5)), gamma=0.99).values


def test_the_answer_is_the_same_on_any_number_of_threads():
    before, answers = dp.get_threads(), []
    try:
        for count in 1, 3:
            dp.set_threads(count)
            answers.append(solved_values())
    finally:
        dp.set_threads(before)
    np.testing.assert_allclose(*answers, 0, 2e-6)


def test_several_threads_solve_one_model_at_once():
    env = gym.make("SweepRobotStochastic-v0", layout=Room.random(200, seed=0), gamma=0.99)
    with ThreadPoolExecutor(4) as pool:
        first, *others = pool.map(lambda _: dp.solve(env).values, range(4))
    np.testing.assert_allclose(others, [first] * 3, 0, 2e-6)


@posix_only
@pytest.mark.filterwarnings("ignore:This process.*is multi-threaded")
def test_a_forked_worker_solves_after_its_parent():
    expected = solved_values()
    with multiprocessing.get_context("fork").Pool(1) as pool:
        np.testing.assert_allclose(pool.apply_async(solved_values).get(60), expected, 0, 2e-6)


def test_textbook_problems_never_load_the_compiler():
    program = f"""
import sys, dp_envs, dp_planners as dp
for env_id in (*dp_envs.ENV_IDS, "FrozenLake8x8-v1", {TAXI!r}):
    dp.solve(env_id).policy
for planner in dp.planner_names():
    dp.solve("SweepRobotStochastic-v0", planner)
dp.solve("CarRental-v0", "value_iteration")
sys.exit(any(name in sys.modules for name in ("numba", "pygame")))
"""
    subprocess.run([sys.executable, "-c", program], check=True)


@posix_only
def test_a_long_solve_shows_progress_on_a_terminal_and_can_be_interrupted():
    import termios

    program = """
import signal, dp_planners as dp
signal.signal(signal.SIGINT, signal.default_int_handler)
dp.solve([[[(1.0, 0, 1.0, False)]]], "value_iteration", gamma=0.9999992, tol=0.1)
"""
    screen, terminal = os.openpty()
    termios.tcsetwinsize(terminal, (24, 100))
    with subprocess.Popen([sys.executable, "-c", program], stderr=terminal) as process:
        try:
            shown = b""
            while b"sweeps" not in shown and select.select([screen], [], [], 60)[0]:
                shown += os.read(screen, 1000)
            process.send_signal(signal.SIGINT)
            status = process.wait(30)
        finally:
            process.kill()
            os.close(screen)
            os.close(terminal)
    assert re.search(rb"value iteration +\d+%\|.*sweeps", shown)
    assert status == -signal.SIGINT

"""The GPU against the CPU. `test_cuda.py` runs this in the simulator and on any GPU."""

import os
import pickle
import sys
from types import SimpleNamespace

import gymnasium as gym
import numpy as np
import pytest
from numba import cuda

import dp_planners as dp
from dp_planners.devices.cuda import memory

SIMULATED = os.environ.get("NUMBA_ENABLE_CUDASIM") == "1"
PLANNERS = ["auto", "value_iteration", dp.GeneralizedPolicyIteration(sweeps=3)]
# The simulator's threads wait for the interpreter lock at every barrier.
sys.setswitchinterval(1e-5)


def random_model(n_states, n_actions, n_outcomes):
    """Sparse, with unequal numbers of actions, and rows of unequal length."""
    rng, shape = np.random.default_rng(0), (n_states, n_actions, n_outcomes)
    weights = rng.random(shape) * (rng.random(shape) < 0.8) + np.eye(1, n_outcomes)
    mask = rng.random(shape[:2]) < 0.8
    mask[:, -1] = True
    return dp.MDP.from_outcomes(
        weights / weights.sum(axis=-1, keepdims=True),
        rng.integers(n_states, size=shape),
        rng.normal(size=shape),
        action_mask=mask,
        gamma=0.5,
    )


def assert_same(gpu, cpu):
    assert gpu.converged
    assert gpu.method.endswith("on the GPU")
    assert isinstance(gpu.values, np.ndarray)
    np.testing.assert_allclose(gpu.values, cpu.values, 0, gpu.error_bound + cpu.error_bound)
    assert np.take_along_axis(cpu.optimal_actions, gpu.policy[..., None], -1).all()


@pytest.fixture
def several_threads(monkeypatch):
    if not SIMULATED:
        return

    # The simulator's own version has a race that can hand two threads different arrays.
    def shared_array(block, shape, dtype):
        line = sys._getframe(1).f_lineno
        return block._allocations.setdefault(line, np.empty(shape, dtype.name))

    monkeypatch.setattr("numba.cuda.simulator.kernelapi.FakeCUDAShared.array", shared_array)
    monkeypatch.setattr(memory, "SIMULATED_THREADS", 8)


SHAPES = [(131, 2, 2), (11, 5, 8), (5, 9, 14), (3, 2, 40)]
if not SIMULATED:
    SHAPES += [(300_001, 4, 3), (20_001, 10, 10), (501, 50, 200), (101, 300, 2)]


@pytest.mark.parametrize("shape", SHAPES, ids=str)
@pytest.mark.usefixtures("several_threads")
def test_each_sweep_matches_the_cpus(shape):
    mdp, planner = random_model(*shape), dp.ValueIteration(in_place=False)
    start = np.random.default_rng(1).normal(size=shape[0])
    runs = (
        dp.iterate(mdp, planner, initial_values=start, max_iterations=2, device=device)
        for device in ("cuda", "cpu")
    )
    for gpu, cpu in zip(*runs, strict=True):
        np.testing.assert_allclose(gpu.values, cpu.values, 0, 1e-13)
        assert gpu.largest_change == pytest.approx(cpu.largest_change, rel=1e-12)
        assert gpu.error_bound == pytest.approx(cpu.error_bound, rel=1e-9)


@pytest.mark.parametrize("planner", PLANNERS, ids=str)
def test_planners_run_unchanged(planner):
    for problem in random_model(7, 3, 3), "SweepRobot-v0":
        assert_same(dp.solve(problem, planner, device="cuda"), dp.solve(problem))


def test_auto_follows_its_policies_on_the_device():
    mdp = random_model(40, 20, 8)
    solution = dp.solve(mdp, gamma=0.2, device="cuda")
    assert solution.method.startswith("modified policy iteration")
    assert_same(solution, dp.solve(mdp, gamma=0.2))


def test_factors_and_gamma_one():
    cars = gym.make("CarRental-v0", max_cars=2, max_move=1)
    doomed = gym.make("SweepRobot-v0", layout=".#..R", step_cost=1, gamma=1)
    for problem in cars, doomed:
        assert_same(dp.solve(problem, device="cuda"), dp.solve(problem))


def test_horizons_and_evaluation():
    mdp = random_model(7, 3, 3)
    plan = dp.solve(mdp, horizon=4, device="cuda")
    assert_same(plan, dp.solve(mdp, horizon=4))
    assert_same(dp.evaluate(mdp, plan, horizon=4, device="cuda"), plan)
    uniform = dp.evaluate(mdp, "uniform").values
    for solution in (
        dp.evaluate(mdp, "uniform", device="cuda"),
        dp.solve(mdp, dp.PolicyEvaluation("uniform"), device="cuda"),
    ):
        assert pickle.loads(pickle.dumps(solution)).values == pytest.approx(uniform, abs=2e-6)


def test_a_horizon_ignores_a_penalty_and_does_not_idle():
    P = gym.make("FrozenLake-v1", desc=["SF", "FG"], is_slippery=False).unwrapped.P
    plain = dp.solve(P, horizon=6, device="cuda")
    assert P[0][plain(0, 0)][0][1] != 0
    penalised = dp.solve(P | {4: {0: [(1.0, 4, -1e15, False)]}}, horizon=6, device="cuda")
    assert (penalised.policy[:, :4] == plain.policy).all()
    assert (penalised.error_bounds[:, :4] == plain.error_bounds).all()


@pytest.mark.parametrize(
    "rules",
    [{"gamma": 1e-80}, {"gamma": 1e-5, "step_cost": 1}, {"gamma": 1}, {"rubbish_reward": 3e-12}],
    ids=str,
)
@pytest.mark.parametrize("planner", PLANNERS, ids=str)
def test_the_plan_arrives_from_where_floats_cannot_decide(planner, rules):
    env = gym.make("SweepRobot-v0", layout=".......R", **rules)
    right = 3
    assert dp.solve(env, planner, device="cuda").policy[:-1].tolist() == [right] * 7


@pytest.mark.parametrize("planner", PLANNERS, ids=str)
def test_each_state_is_accurate_to_its_own_scale(planner):
    def state(number, pay):
        return [[(0.2, number, share * pay, False), (0.8, number, 0, True)] for share in (0.9, 1)]

    pays = np.array([1e-12, 1, -1e15])
    plan = dp.solve([state(*each) for each in enumerate(pays)], planner, gamma=0.5, device="cuda")
    assert plan.policy.tolist() == [1, 1, 0]
    assert plan.values == pytest.approx(0.2 * pays * [1, 1, 0.9] / 0.9, rel=1e-6, abs=0)
    assert (plan.error_bounds <= 1e-6 * np.abs(plan.values)).all()


def test_a_time_limit():
    env = gym.make("FrozenLake-v1", desc=["SF", "HG"], max_episode_steps=5)
    plan = dp.solve(env, device="cuda")
    assert plan.values == pytest.approx(dp.solve(env, horizon=5).values[0], abs=1e-14)
    assert dp.score(env, plan).regret == 0


def test_a_synchronous_plugin_runs_too():
    class Damped(dp.Planner):
        synchronous = True

        def steps(self, task):
            values = task.values
            while True:
                yield (values := values + 0.9 * (task.bellman.backup(values).values - values))

    mdp = random_model(3, 2, 2)
    assert_same(dp.solve(mdp, Damped(), gamma=0.1, device="cuda"), dp.solve(mdp, gamma=0.1))


def test_the_model_goes_once_and_the_values_return_once(monkeypatch):
    sent, fetched = [], []
    kind, to_device = type(cuda.to_device(np.zeros(1))), cuda.to_device
    copy_to_host = kind.copy_to_host
    monkeypatch.setattr(cuda, "to_device", lambda a: sent.append(a.size) or to_device(a))
    monkeypatch.setattr(kind, "copy_to_host", lambda a: fetched.append(a.size) or copy_to_host(a))
    solution = dp.solve(random_model(11, 2, 3), "modified_policy_iteration", device="cuda")
    assert solution.sweeps > 10
    assert len([size for size in sent if size > 8]) == 4
    assert [size for size in fetched if size > 8] == [11]


def test_too_little_memory_is_named(monkeypatch):
    context = SimpleNamespace(get_memory_info=lambda: SimpleNamespace(free=2000))
    monkeypatch.setattr(cuda, "current_context", lambda: context)
    with pytest.raises(dp.DeviceError, match="too little device memory"):
        dp.solve("SweepRobot-v0", device="cuda")

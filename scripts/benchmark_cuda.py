"""Races device="cuda" against the same method in plain CuPy and JAX, and against our CPU path.

The method is modified policy iteration with ten sweeps a round, stopped on the span.
"""

import os
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

import dp_planners as dp
from benchmarking import models
from benchmarking.measuring import check_residual, fastest, milliseconds, ratio, show
from benchmarking.peers import TOL, Timed, timed
from dp_planners.devices.cuda import CudaDevice
from dp_planners.operators.models import bellman_of

SWEEPS = 10
WORKLOADS = {
    "garnet, 10^7": (partial(models.garnet, 100_000, 10, 10), 0.99),
    "garnet, 2 x 10^8": (partial(models.garnet, 20_000, 50, 200), 0.999),
    "grid1000_99": (partial(models.grid, 1000), 0.99),
    "grid1000_999": (partial(models.grid, 1000), 0.999),
}


def plain_method(
    improve: Callable[..., Any], evaluate: Callable[..., Any], values: Any, gamma: float
) -> Any:
    while True:
        backup, actions = improve(values)
        changes = backup - values
        low, high = float(changes.min()), float(changes.max())
        if (high - low) / 2 <= 0.6 * TOL * (1 - gamma):
            return backup + (low + high) / 2 * gamma / (1 - gamma)
        values = evaluate(backup, actions)


def on_cupy(model: models.Pairs, gamma: float) -> Timed:
    import cupy
    from cupyx.scipy.sparse import csr_matrix

    n_pairs, n_states = model.transitions.shape

    def load() -> Any:
        loaded = csr_matrix(model.transitions), cupy.asarray(model.rewards)
        cupy.cuda.Device().synchronize()
        return loaded

    def solve(loaded: Any) -> Any:
        matrix, rewards = loaded
        first_rows = cupy.arange(0, n_pairs, n_pairs // n_states)

        def improve(values: Any) -> Any:
            q = (rewards + gamma * (matrix @ values)).reshape(n_states, -1)
            return q.max(axis=1), q.argmax(axis=1)

        def evaluate(values: Any, actions: Any) -> Any:
            chain, paid = matrix[first_rows + actions], rewards[first_rows + actions]
            for _ in range(SWEEPS - 1):
                values = paid + gamma * (chain @ values)
            return values

        return cupy.asnumpy(plain_method(improve, evaluate, cupy.zeros(n_states), gamma))

    return timed(load, solve)


def jax_runner(model: models.Pairs, gamma: float) -> Callable[[], Timed]:
    """Rows are padded to one length, and compiled once, outside the timing."""
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
    import jax

    jax.config.update("jax_enable_x64", True)
    matrix, n_states = model.transitions, model.transitions.shape[1]
    lengths = np.diff(matrix.indptr)
    used = (np.arange(lengths.max()) < lengths[:, None]).reshape(n_states, -1, lengths.max())
    weights, targets = np.zeros(used.shape), np.zeros(used.shape, np.int32)
    weights[used], targets[used] = matrix.data, matrix.indices

    def backed_up(arrays: Any, values: Any) -> Any:
        weights, targets, rewards = arrays
        return rewards + gamma * (weights * values[targets]).sum(axis=-1)

    @jax.jit
    def improve(arrays: Any, values: Any) -> Any:
        q = backed_up(arrays, values)
        return q.max(axis=1), q.argmax(axis=1)

    @jax.jit
    def evaluate(arrays: Any, values: Any, actions: Any) -> Any:
        chain = [array[jax.numpy.arange(n_states), actions] for array in arrays]
        return jax.lax.fori_loop(1, SWEEPS, lambda _, each: backed_up(chain, each), values)

    def load() -> Any:
        arrays = weights, targets, model.rewards.reshape(n_states, -1)
        return jax.block_until_ready(jax.device_put(arrays))

    def solve(arrays: Any) -> Any:
        steps = partial(improve, arrays), partial(evaluate, arrays)
        return np.asarray(plain_method(*steps, jax.numpy.zeros(n_states), gamma))

    return partial(timed, load, solve)


def copy_bandwidth(n_bytes: int = 2**30) -> float:
    """Bytes read and written each second."""
    from numba import cuda

    source, target = cuda.device_array(n_bytes // 8), cuda.device_array(n_bytes // 8)

    def copy(_: None) -> None:
        target.copy_to_device(source)
        cuda.synchronize()

    return 2 * n_bytes / fastest(partial(timed, lambda: None, copy)).total


def transfer_and_backup(mdp: dp.MDP, gamma: float) -> tuple[float, float]:
    """The seconds that copying the model takes, and those of one backup."""
    device = CudaDevice()
    bellman, values = device.place(bellman_of(mdp, gamma)), device.own(np.ones(mdp.n_states))
    start = time.perf_counter()
    bellman.backup(values)
    first = time.perf_counter() - start
    backup = fastest(partial(timed, lambda: values, bellman.backup)).total
    device.close()
    return first - backup, backup


def race(name: str, model: models.Pairs, gamma: float, bandwidth: float) -> list[str]:
    mdp = dp.MDP.from_pairs(*model, copy=False)

    def ours(planner: Any, device: str) -> Callable[[], Timed]:
        solve = partial(dp.solve, planner=planner, gamma=gamma, device=device)
        return partial(timed, lambda: mdp, lambda mdp: solve(mdp).values)

    runs = {
        "ours": ours(dp.GeneralizedPolicyIteration(SWEEPS), "cuda"),
        "auto": ours("auto", "cuda"),
        "cpu": ours("auto", "cpu"),
        "CuPy": partial(on_cupy, model, gamma),
        "JAX": jax_runner(model, gamma),
    }
    best = {}
    for who, run in runs.items():
        check_residual(model, gamma, run().values)
        best[who] = fastest(run)
    transfer, backup = transfer_and_backup(mdp, gamma)
    n_bytes = 12 * model.transitions.nnz + 12 * len(model.rewards) + 24 * mdp.n_states
    solves = [best["ours"].total - transfer, best["CuPy"].solve, best["JAX"].solve]
    return [
        name,
        f"{n_bytes / backup / bandwidth:.0%}",
        *map(milliseconds, (transfer, *solves)),
        ratio(min(solves[1:]), solves[0]),
        *map(milliseconds, (best["auto"].total, best["cpu"].total)),
    ]


def main() -> None:
    CudaDevice()
    bandwidth = copy_bandwidth()
    rows = [race(name, build(), gamma, bandwidth) for name, (build, gamma) in WORKLOADS.items()]
    headers = ["Model", "Backup, of copy bandwidth", "Transfer ms", "Our ms", "CuPy ms", "JAX ms"]
    headers += ["Ratio", "auto on the GPU with transfer, ms", "auto on the CPU, ms"]
    show(f"Copy bandwidth: {bandwidth / 1e9:,.0f} GB/s", headers, rows)


if __name__ == "__main__":
    main()

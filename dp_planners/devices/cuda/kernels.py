"""The GPU's kernels.

Each reports the extremes of what it computed in a `summary` of two rows. It fills the row that
`turn` names and clears the other for the next kernel, so that nothing need be sent to reset it.
Threads meet only through shared memory and block barriers, which numba's simulator also has.
"""

import math
from typing import Any

import numba
from numba import cuda as _cuda

cuda: Any = _cuda
DeviceArray = Any
"""An array in the GPU's memory, for which numba has no type."""

MOST_THREADS = 256
SUMMARY_FIELDS = 4
"""Minus the lowest value, the highest value, minus the lowest change, the highest change."""


@cuda.jit(device=True)
def _barrier() -> None:
    if cuda.blockDim.x > 1:
        cuda.syncthreads()


@cuda.jit(device=True)
def _report(summary: DeviceArray, turn: int, mine: tuple[float, float, float, float]) -> None:
    """Raise each field of the summary to the highest that a thread of this block has seen."""
    seen = cuda.shared.array((SUMMARY_FIELDS, MOST_THREADS), numba.float64)
    thread, half = cuda.threadIdx.x, cuda.blockDim.x // 2
    for field in range(SUMMARY_FIELDS):
        seen[field, thread] = mine[field]
    while half > 0:
        _barrier()
        if thread < half:
            for field in range(SUMMARY_FIELDS):
                seen[field, thread] = max(seen[field, thread], seen[field, thread + half])
        half //= 2
    if thread == 0:
        for field in range(SUMMARY_FIELDS):
            cuda.atomic.max(summary, (turn, field), seen[field, 0])
            summary[1 - turn, field] = -math.inf


@cuda.jit
def back_up(
    first_pairs: DeviceArray,
    most_pairs: int,
    starts: DeviceArray,
    columns: DeviceArray,
    weights: DeviceArray,
    rewards: DeviceArray,
    gamma: float,
    lanes: int,
    slots: int,
    values: DeviceArray,
    new_values: DeviceArray,
    best_pairs: DeviceArray,
    summary: DeviceArray,
    turn: int,
) -> None:
    """The expectation, the maximum and the residual in one pass.

    A state gets `slots` teams, which take its pairs in turn, and each team's `lanes` threads read
    neighbouring entries of one row. Short rows get one lane and share a block among many states;
    long rows get a warp each. Dense rows pass no `columns`. With `most_pairs` of 1, `first_pairs`
    may be any policy's pairs.
    """
    sums = cuda.shared.array(MOST_THREADS, numba.float64)
    winners = cuda.shared.array(MOST_THREADS, numba.int32)
    thread, n_states, dense = cuda.threadIdx.x, len(values), len(columns) == 0
    lane, slot, crew = thread % lanes, thread // lanes % slots, lanes * slots
    states_per_block = cuda.blockDim.x // crew
    below = above = fall = rise = -math.inf

    for tile in range(
        cuda.blockIdx.x * states_per_block, n_states, cuda.gridDim.x * states_per_block
    ):
        state = tile + thread // crew
        first = last = 0
        if state < n_states:
            first = first_pairs[state]
            last = first + 1 if most_pairs == 1 else first_pairs[state + 1]
        best, best_pair = -math.inf, first

        # Every thread makes the same number of turns, because all must reach each barrier.
        for offset in range(0, most_pairs, slots):
            pair, total = first + offset + slot, 0.0
            if pair < last:
                start = starts[pair]
                for entry in range(start + lane, starts[pair + 1], lanes):
                    total += weights[entry] * values[entry - start if dense else columns[entry]]
            half = lanes // 2
            while half > 0:
                sums[thread] = total
                _barrier()
                if lane < half:
                    total += sums[thread + half]
                _barrier()
                half //= 2
            if lane == 0 and pair < last and rewards[pair] + gamma * total > best:
                best, best_pair = rewards[pair] + gamma * total, pair

        sums[thread], winners[thread] = best, best_pair
        _barrier()
        if thread % crew == 0 and state < n_states:
            for teammate in range(thread + lanes, thread + crew, lanes):
                if sums[teammate] > best:
                    best, best_pair = sums[teammate], winners[teammate]
            new_values[state], best_pairs[state] = best, best_pair
            below, above = max(below, -best), max(above, best)
            fall, rise = max(fall, values[state] - best), max(rise, best - values[state])
        _barrier()

    _report(summary, turn, (below, above, fall, rise))


@cuda.jit
def combine(
    x: DeviceArray,
    x_scale: float,
    y: DeviceArray,
    y_scale: float,
    shift: float,
    out: DeviceArray,
    summary: DeviceArray,
    turn: int,
) -> None:
    below = above = -math.inf
    for place in range(cuda.grid(1), len(out), cuda.gridsize(1)):
        value = x_scale * x[place] + y_scale * y[place] + shift
        out[place] = value
        below, above = max(below, -value), max(above, value)
    _report(summary, turn, (below, above, 0.0, 0.0))


@cuda.jit
def count_differences(x: DeviceArray, y: DeviceArray, count: DeviceArray) -> None:
    mine = 0
    for place in range(cuda.grid(1), len(x), cuda.gridsize(1)):
        if x[place] != y[place]:
            mine += 1
    if mine:
        cuda.atomic.add(count, 0, mine)

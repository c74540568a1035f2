"""A stage of backward induction on the GPU: a thread for each state, running the CPU's source."""

from typing import Any

from numba import cuda as _cuda

from dp_planners.devices.cuda.kernels import DeviceArray
from dp_planners.operators import stage_kernels

cuda: Any = _cuda
_decide = cuda.jit(stage_kernels.decide, device=True)


@cuda.jit
def decide_all(
    first_pairs: DeviceArray,
    starts: DeviceArray,
    columns: DeviceArray,
    weights: DeviceArray,
    rewards: DeviceArray,
    cancelled: DeviceArray,
    gamma: float,
    precision: float,
    margin: float,
    share: float,
    values: DeviceArray,
    errors: DeviceArray,
    pairs: DeviceArray,
    new_values: DeviceArray,
    new_errors: DeviceArray,
) -> None:
    for state in range(cuda.grid(1), len(values), cuda.gridsize(1)):
        new_values[state], new_errors[state], pairs[state] = _decide(
            first_pairs,
            starts,
            columns,
            weights,
            rewards,
            cancelled,
            gamma,
            precision,
            margin,
            share,
            values,
            errors,
            pairs[state],
            state,
        )

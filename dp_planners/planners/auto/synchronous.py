"""Modified policy iteration, for models that mix fast."""

from collections.abc import Generator

from dp_envs.arrays import Floats
from dp_planners.bellman.operator import Bellman
from dp_planners.bellman.shifting import shifted, shifted_residual
from dp_planners.planners.auto.extrapolation import Extrapolator
from dp_planners.planners.base import Proposal

METHOD = "modified policy iteration"

_SWEEPS_PER_WINDOW = 4
_EVALUATION_GAIN = 0.03
_SLOWEST_RATE = 0.93
_ENTRIES_PER_CALL = 20_000


def synchronous(
    bellman: Bellman, values: Floats, precision: float, patience: float
) -> Generator[Proposal, None, Proposal]:
    """Iterate until the residual is within `precision`, or falls too slowly to go on.

    Returns the last proposal, which is stable in the first case.
    """
    # A policy's own operator must be built, so it has to save a good deal.
    use_chains = bellman.n_pairs > 2.5 * bellman.n_states and bellman.n_entries > _ENTRIES_PER_CALL
    shifts = bellman.exits is None
    operator, extrapolator = bellman, Extrapolator(ignore_offset=shifts)
    backup = bellman.backup(values)
    allowed = shifted_residual(bellman, backup) / _SLOWEST_RATE**patience
    while True:
        residual, sweeps = shifted_residual(bellman, backup), 1
        target = max(precision, bellman.noise(values))
        if residual <= target:
            return Proposal(shifted(bellman, backup), 1, None, backup.largest_change, True, METHOD)
        if use_chains:
            operator, extrapolator = (
                bellman.following(backup.pairs),
                Extrapolator(ignore_offset=shifts),
            )
        values, goal = backup.values, max(target * 0.7, residual * _EVALUATION_GAIN)
        while goal < residual <= allowed:
            before = values
            for _ in range(_SWEEPS_PER_WINDOW):
                backup = operator.backup(values)
                values, residual = backup.values, shifted_residual(bellman, backup)
                sweeps += 1
                allowed *= _SLOWEST_RATE
                if residual <= goal:
                    break
            else:
                jumped = extrapolator.jump(before, values)
                values = values if jumped is None else jumped
        proposal = Proposal(values, sweeps, None, backup.largest_change, False, METHOD)
        if not residual <= goal:
            return proposal
        yield proposal
        backup = bellman.backup(values)

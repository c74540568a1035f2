"""Modified policy iteration, for models that mix fast."""

from collections.abc import Callable, Generator

import numpy as np

from dp_envs.support.arrays import Floats
from dp_planners.bellman.operator import Backup, Bellman
from dp_planners.bellman.shifting import shifted, shifted_residual
from dp_planners.planners.auto.extrapolation import Extrapolator
from dp_planners.planners.base import Proposal

_LONG_ROW = 200
_MOST_SWEEPS_PER_ROUND = 100
_LOOSEST_EVALUATION = 0.5
_ENTRIES_PER_CALL = 20_000


def synchronous(
    bellman: Bellman, values: Floats, precision: float, too_slow: Callable[[int, float], bool]
) -> Generator[Proposal, None, Proposal]:
    """Iterate until the residual is within `precision`, or `too_slow(sweeps, share left)`.

    Returns the last proposal, which is stable in the first case.
    """
    # A policy's own operator must be built, so it has to save a good deal.
    by_policy = bellman.n_pairs > 2.5 * bellman.n_states and bellman.n_entries > _ENTRIES_PER_CALL
    method = "modified policy iteration" if by_policy else "synchronous sweeps"
    operator, (window, extrapolator) = bellman, _extrapolation(bellman)
    backup, previous, total = bellman.backup(values), None, 0
    first_residual = shifted_residual(bellman, backup)
    while True:
        residual, sweeps = shifted_residual(bellman, backup), 1
        goal = max(precision, bellman.noise(values))
        if residual <= goal:
            return Proposal(shifted(bellman, backup), 1, None, backup.largest_change, True, method)
        if by_policy and (changed := _share_changed(bellman, backup, previous)):
            # The more of the policy is still changing, the less its values are worth knowing.
            goal = max(goal, residual * changed * _LOOSEST_EVALUATION)
            operator, previous = bellman.following(backup.pairs), backup
            extrapolator.forget()

        values, giving_up = backup.values, False
        while residual > 0.7 * goal and sweeps < _MOST_SWEEPS_PER_ROUND and not giving_up:
            before = values
            for _ in range(window):
                backup = operator.backup(values)
                values, residual = backup.values, shifted_residual(bellman, backup)
                sweeps += 1
                if residual <= 0.7 * goal:
                    break
            else:
                giving_up = too_slow(total + sweeps, residual / first_residual)
                jumped = extrapolator.jump(before, values)
                values = values if jumped is None else jumped
        total += sweeps
        proposal = Proposal(values, sweeps, None, backup.largest_change, False, method)
        if giving_up or not residual < np.inf:
            return proposal
        yield proposal
        backup = bellman.backup(values)
        if too_slow(total, shifted_residual(bellman, backup) / first_residual):
            return Proposal(backup.values, 1, None, backup.largest_change, False, method)


def _extrapolation(bellman: Bellman) -> tuple[int, Extrapolator]:
    """How many sweeps to make between tries at a jump, which costs about 20 entries a state."""
    n_states, shifts = bellman.n_states, bellman.exits is None
    row = bellman.n_entries / bellman.n_pairs
    if not bellman.on_cpu:
        return _MOST_SWEEPS_PER_ROUND, Extrapolator(0, memory=0)
    if row >= _LONG_ROW:
        return 1, Extrapolator(n_states, memory=8, least_gain=1, ignore_offset=shifts)
    window = 8 if row * n_states < 4 * _ENTRIES_PER_CALL else 4
    return window, Extrapolator(n_states, ignore_offset=shifts)


def _share_changed(bellman: Bellman, backup: Backup, previous: Backup | None) -> float:
    return (
        1.0
        if previous is None
        else bellman.count_differences(backup.pairs, previous.pairs) / len(backup.pairs)
    )

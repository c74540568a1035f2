"""How far given values can be from the true ones, rounding included."""

from typing import NamedTuple

import numpy as np

from dp_envs.support.arrays import ROUNDOFF, Flags, Floats, extremes, largest_magnitude
from dp_planners.bellman.bracket import Bracket, bracket
from dp_planners.bellman.choice import ties
from dp_planners.bellman.device import Device
from dp_planners.bellman.operator import Backup, Bellman
from dp_planners.bellman.total_reward import Solver

_UPWARDS = 1 + 8 * ROUNDOFF


class Estimate(NamedTuple):
    bound: float
    exhausted: bool = False
    """Whether more backups would be lost in rounding."""
    good: Flags | None = None
    """Pairs whose policies are proven to earn the values, if greedy ones are not."""


def centre_of(bellman: Bellman, values: Floats) -> float:
    """A constant that can be taken off all values without changing which pair is best."""
    return 0.0 if bellman.exits is not None else sum(end / 2 for end in extremes(values))


def checked_backup(bellman: Bellman, values: Floats) -> tuple[Backup, float]:
    """A backup, and the most that rounding has moved its values and changes.

    It works on values less their centre, so the sums' errors follow the span, not the size.
    """
    centre = centre_of(bellman, values)
    centred = values - centre if centre else values
    backup, size = bellman.backup(centred), largest_magnitude(centred)
    new_size = size + backup.largest_change
    rounding = bellman.rounding(size, new_size) + 4 * ROUNDOFF * (abs(centre) + new_size)
    if not centre:
        return backup, rounding
    lost = (1 - bellman.gamma) * centre
    changes = backup.lowest_change - lost, backup.highest_change - lost
    return Backup(backup.values + bellman.gamma * centre, backup.pairs, *changes), rounding


class Certifier:
    """Bounds the error of values for one operator, by the cheapest proof that reaches `tol`.

    Below gamma 1, values that a backup changes by at most d are within d / (1 - gamma).
    """

    def __init__(self, bellman: Bellman, tol: float, solver: Solver, device: Device) -> None:
        self._bellman, self._tol, self._solver, self._device = bellman, tol, solver, device
        self._bracket: Bracket | None = None
        self._has_tried = False

    def estimate(self, values: Floats) -> Estimate:
        """Only the first proof runs on the device. The finer ones fetch the values."""
        bellman, device = self._bellman, self._device
        backup, rounding = checked_backup(device.place(bellman), values)
        residual = backup.largest_change
        if bellman.gamma == 1:
            return self._bracketed(device.fetch(values), residual, Estimate(np.inf, exhausted=True))
        steps = _UPWARDS / (1 - bellman.gamma)
        bound = (residual + rounding) * steps
        if bound <= self._tol or residual > max(rounding, self._tol / steps):
            return Estimate(bound)

        values = device.fetch(values)
        advantages, errors = bellman.advantages(values)
        surely = bellman.best(advantages - errors)
        bound = float(max((advantages + errors).max(), -surely.min(), 0)) * steps
        good = advantages - errors >= bellman.spread(surely) - bound / steps
        estimate = Estimate(bound, residual <= bellman.noise(values), good)
        if bound <= self._tol or residual > rounding:
            return estimate
        return self._bracketed(values, residual, estimate)

    def good_pairs(self, values: Floats, estimate: Estimate) -> Flags:
        """Pairs of which any policy earns the values, to within twice the bound."""
        if estimate.good is not None:
            return estimate.good
        bellman = self._bellman
        q = bellman.q_values(values - centre_of(bellman, values))
        return ties(bellman, q, estimate.bound * (1 - bellman.gamma) / 2)

    def _bracketed(self, values: Floats, residual: float, otherwise: Estimate) -> Estimate:
        # A bracket is about the true values, so one serves for every step of a run.
        if not self._has_tried:
            self._bracket = bracket(self._bellman, values, self._tol / 4, self._solver)
            self._has_tried = True
        found = self._bracket
        if found is None or not (bound := found.bound(values)) < otherwise.bound:
            return otherwise
        exhausted = bound <= 2 * found.width or residual <= self._bellman.noise(values)
        return Estimate(bound, exhausted, found.good)

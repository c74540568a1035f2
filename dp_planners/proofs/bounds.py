"""How far given values can be from the true ones, rounding included."""

from typing import NamedTuple

import numpy as np

from dp_envs.support.arrays import ROUNDOFF, Flags, Floats
from dp_planners.devices.cpu import Device
from dp_planners.operators.advantages import advantages
from dp_planners.operators.bellman import Bellman
from dp_planners.operators.choice import ties
from dp_planners.operators.operator import Backup, Operator, noise, rounding
from dp_planners.proofs.bracket import Bracket, bracket

_UPWARDS = 1 + 8 * ROUNDOFF


class Proof(NamedTuple):
    bound: float
    exhausted: bool = False
    """Whether more backups would be lost in rounding."""
    good: Flags | None = None
    """Pairs whose policies are proven to earn the values, if greedy ones are not."""


def centre_of(operator: Operator, values: Floats) -> float:
    """A constant that can be taken off all values without changing which pair is best."""
    return (
        0.0 if operator.facts.can_end else sum(end / 2 for end in operator.vectors.extremes(values))
    )


def checked_backup(operator: Operator, values: Floats) -> tuple[Backup, float]:
    """A backup, and the most that rounding has moved its values and changes.

    It works on values less their centre, so the sums' errors follow the span, not the size.
    """
    centre = centre_of(operator, values)
    centred = values - centre if centre else values
    backup, size = operator.backup(centred), operator.vectors.largest_magnitude(centred)
    new_size = size + backup.largest_change
    error = rounding(operator, size, new_size) + 4 * ROUNDOFF * (abs(centre) + new_size)
    if not centre:
        return backup, error
    lost = (1 - operator.gamma) * centre
    changes = backup.lowest_change - lost, backup.highest_change - lost
    return Backup(backup.values + operator.gamma * centre, backup.pairs, *changes), error


class Certifier:
    """Bounds the error of values for one operator, by the cheapest proof that reaches `tol`.

    Below gamma 1 a backup is a contraction: it brings any values gamma times nearer to the true
    ones. So values that it changes by at most d are within d / (1 - gamma) of them.
    """

    def __init__(self, bellman: Bellman, tol: float, device: Device) -> None:
        self._bellman, self._tol, self._device = bellman, tol, device
        self._bracket: Bracket | None = None
        self._has_tried = False

    def estimate(self, values: Floats) -> Proof:
        """Only the first proof runs on the device. The finer ones fetch the values."""
        bellman, device = self._bellman, self._device
        backup, hidden = checked_backup(device.place(bellman), values)
        residual = backup.largest_change
        if bellman.gamma == 1:
            return self._bracketed(device.fetch(values), residual, Proof(np.inf, exhausted=True))
        steps = _UPWARDS / (1 - bellman.gamma)
        bound = (residual + hidden) * steps
        if bound <= self._tol or residual > max(hidden, self._tol / steps):
            return Proof(bound)

        values = device.fetch(values)
        gains, errors = advantages(bellman, values)
        surely = bellman.best(gains - errors)
        bound = float(max((gains + errors).max(), -surely.min(), 0)) * steps
        good = gains - errors >= bellman.pairs.spread(surely) - bound / steps
        estimate = Proof(bound, residual <= noise(bellman, values), good)
        if bound <= self._tol or residual > hidden:
            return estimate
        return self._bracketed(values, residual, estimate)

    def good_pairs(self, values: Floats, estimate: Proof) -> Flags:
        """Pairs of which any policy earns the values, to within twice the bound."""
        if estimate.good is not None:
            return estimate.good
        bellman = self._bellman
        q = bellman.q_values(values - centre_of(bellman, values))
        return ties(bellman, q, estimate.bound * (1 - bellman.gamma) / 2)

    def _bracketed(self, values: Floats, residual: float, otherwise: Proof) -> Proof:
        # A bracket is about the true values, so one serves for every step of a run.
        if not self._has_tried:
            self._bracket = bracket(self._bellman, values, self._tol / 4)
            self._has_tried = True
        found = self._bracket
        if found is None or not (bound := found.bound(values)) < otherwise.bound:
            return otherwise
        exhausted = bound <= 2 * found.width or residual <= noise(self._bellman, values)
        return Proof(bound, exhausted, found.good)

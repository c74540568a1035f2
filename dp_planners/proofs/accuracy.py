"""How accurate each value must be, and how a proven bound measures up to that."""

from typing import NamedTuple

import numpy as np

from dp_envs.support.arrays import ROUNDOFF, Floats

DEFAULT_TOL = 1e-6
RELAXED_SHARE = 1e-9
UNDERFLOW = 1e-300
"""Floats lose their digits not far below here, so no smaller error is asked for."""


class Estimate(NamedTuple):
    """What is proven of one proposal.

    Attributes:
        bounds: Each value's error bound, or one for them all.
        excess: The largest ratio of a bound to what is allowed. At 1 the run has converged.
        passable: Whether the bounds will do if rounding allows no better.
        exhausted: Whether more steps like the last would not bring them down.
    """

    bounds: Floats | float = np.inf
    excess: float = np.inf
    passable: bool = False
    exhausted: bool = False

    @property
    def bound(self) -> float:
        return self.bounds if isinstance(self.bounds, float) else float(self.bounds.max())


class Accuracy(NamedTuple):
    """A `tol` that the caller gives is absolute. The default is also `relative`.

    That is, to each state's own *scale*: the expected discounted sum of the sizes of the rewards
    that the plan collects from it. Any lower estimate of the scale may be passed for it.
    """

    tol: float = DEFAULT_TOL
    relative: bool = True

    def allowed(self, scales: Floats | float) -> Floats | float:
        if not self.relative:
            return self.tol
        strict = np.clip(self.tol * scales, UNDERFLOW, self.tol)
        # A float of that size is itself hardly accurate to `tol`.
        return np.where(16 * ROUNDOFF * scales > self.tol, RELAXED_SHARE * scales, strict)

    def judge(
        self, bounds: Floats | float, scales: Floats | float, exhausted: bool = False
    ) -> Estimate:
        if not self.relative:
            excess = Estimate(bounds).bound / self.tol
            return Estimate(bounds, excess, excess <= 1, exhausted)
        allowed = self.allowed(scales)
        passable = np.all(bounds <= np.maximum(allowed, RELAXED_SHARE * scales))
        return Estimate(bounds, float(np.max(bounds / allowed)), bool(passable), exhausted)

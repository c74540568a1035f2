"""Which pairs a converged solution may take: those proven to earn its values, and truly best."""

import numpy as np

from dp_envs.support.arrays import Flags, Floats
from dp_planners.numerics import tuning
from dp_planners.numerics.precision import Precision
from dp_planners.numerics.residuals import Residuals
from dp_planners.numerics.stages import settle
from dp_planners.operators.bellman import Bellman
from dp_planners.operators.ties import UNDERFLOW, not_ruled_out, ties
from dp_planners.proofs.bounds import centre_of
from dp_planners.proofs.bracket import charged, first_share
from dp_planners.proofs.enclosure import Enclosure, sustaining


def polished(bellman: Bellman, values: Floats, bounds: Floats | float) -> Floats:
    """Values that are right to rounding, if the error of these could decide between two pairs.

    So the policy is the model's own, whichever planner ran and wherever it stopped.
    """
    if np.count_nonzero(not_ruled_out(bellman, values, bounds)) == bellman.n_states:
        return values
    if not Residuals(bellman, values, Precision(np.inf, 4 * tuning.FINE_SHARE)).largest:
        return values
    finer = settle(bellman, values, Precision(np.inf, tuning.FINE_SHARE))
    return finer if (np.abs(finer - values) <= 2 * bounds).all() else values


def earning_uniformly(bellman: Bellman, values: Floats, bound: float, finer: Floats) -> Flags:
    """Given that values are within d / (1 - gamma) because a backup changes them by at most d.

    A pair within half of d of the best changes them by at most 1.5 d, so by the same argument a
    policy of such pairs earns them to within 1.5 times the bound.
    """
    if finer is not values:
        tied = ties(bellman, bellman.q_values(finer))
        if (good := _proven(bellman, tied, finer - bound / 2, values - 2 * bound)) is not None:
            return good
    q = bellman.q_values(values - centre_of(bellman, values))
    return ties(bellman, q, bound * (1 - bellman.gamma) / 2)


def earning(bellman: Bellman, values: Floats, enclosure: Enclosure, finer: Floats) -> Flags:
    """The best pairs at the `finer` values, as far as a lower enclosure vouches for them."""
    tied = ties(bellman, bellman.q_values(finer))
    if finer is not values or enclosure.good is not None:
        cushion = (enclosure.centre - enclosure.lower) / 2
        floor = values - 2 * enclosure.bounds(values)
        if (good := _proven(bellman, tied, finer - cushion, floor)) is not None:
            return good
    good = sustaining(bellman, enclosure.lower) if enclosure.good is None else enclosure.good
    return _narrowed(bellman, good, tied)


def earning_quickly(bellman: Bellman, values: Floats, enclosure: Enclosure) -> Flags:
    """At gamma 1 a best policy may take all but for ever. These give up a little to be quick."""
    if enclosure.good is not None:
        return enclosure.good
    bounds, share = enclosure.bounds(values), first_share(bellman)
    allowance = np.where(np.abs(enclosure.centre) > UNDERFLOW, bounds, 0.0)
    for _ in range(tuning.ATTEMPTS // 2):
        lower, good = charged(bellman, enclosure.centre, share * allowance, share)
        excess = ((enclosure.centre - lower) / np.maximum(bounds, UNDERFLOW)).max()
        if good is not None and (lower >= values - 2 * bounds).all():
            return good
        share /= max(4 * excess, 30)
    return earning(bellman, values, enclosure, values)


def _proven(bellman: Bellman, wanted: Flags, lower: Floats, floor: Floats) -> Flags | None:
    good = sustaining(bellman, lower)
    if (lower >= floor).all() and bellman.pairs.any_of(good).all():
        return _narrowed(bellman, good, wanted)
    return None


def _narrowed(bellman: Bellman, good: Flags, wanted: Flags) -> Flags:
    both = good & wanted
    return np.where(bellman.pairs.spread(bellman.pairs.any_of(both)), both, good)

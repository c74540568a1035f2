"""Proven lower and upper values, where 1 / (1 - gamma) is infinite or too large to be of use.

If a backup raises every entry of L, then L is below the true values; if it lowers every entry
of U, then U is above them. To find such L and U near given values V, solve the model whose
rewards are the advantages at V, less or plus a small margin. Its values are the corrections to
V. They are small, so they are accurate, and one backup checks them, however they were found.
"""

from typing import NamedTuple

import numpy as np
import scipy

from dp_envs.support.arrays import ROUNDOFF, Flags, Floats, Ints, run_numbers
from dp_planners.analysis.graph import Graph, first_alike
from dp_planners.analysis.quotient import quotient
from dp_planners.errors import UnboundedError
from dp_planners.numerics.shortest_path import reduced
from dp_planners.numerics.stages import settle
from dp_planners.numerics.tuning import ATTEMPTS, FIRST_GUESS_OF_STEPS, FLAT_SHARE, SHRINKAGE
from dp_planners.operators.advantages import advantages
from dp_planners.operators.bellman import Bellman
from dp_planners.operators.vectors import largest_magnitude


class Bracket(NamedTuple):
    lower: Floats
    upper: Floats
    good: Flags
    """Any policy made of these pairs earns at least `lower`, and is among the quickest to end."""

    @property
    def width(self) -> float:
        return float((self.upper - self.lower).max())

    def bound(self, values: Floats) -> float:
        distance = max((self.upper - values).max(), (values - self.lower).max())
        return float(distance) * (1 + 4 * ROUNDOFF)


def bracket(bellman: Bellman, values: Floats, width: float) -> Bracket | None:
    """A bracket no wider than `width`, or else the narrowest that floats allow, if any."""
    share = max(1 / FIRST_GUESS_OF_STEPS, (1 - bellman.gamma) / 4)
    if bellman.backup(values).largest_change <= width and (
        found := _bracket_near(bellman, values, width, share)
    ):
        return found
    values = settle(bellman, np.zeros_like(values), width * share / 4)
    return _bracket_near(bellman, values, width, share)


def _bracket_near(bellman: Bellman, values: Floats, width: float, share: float) -> Bracket | None:
    width = max(width, 8 * ROUNDOFF * largest_magnitude(values))
    margin = width * share
    lower, upper, good = np.full_like(values, -np.inf), np.full_like(values, np.inf), None
    for attempt in range(1, ATTEMPTS + 1):
        values, new_good = _lower(bellman, values, margin)
        if new_good is None:
            # The correction was too large to be accurate. The next, from nearer, will be small.
            continue
        if (values - lower).sum() > 0:
            lower, good = values, new_good
        if not (upper - lower).max() <= width:
            flattened = _flattened(bellman, values, width * FLAT_SHARE**attempt)
            # The first margin tilts plateaus, so that parts of them are missed.
            if flattened is None or attempt > 1:
                upper = np.minimum(upper, _upper_with_plateaus(bellman, flattened, values, margin))
        if (found := (upper - lower).max()) <= width:
            break
        margin *= min(SHRINKAGE, width / found / 4) if found < np.inf else SHRINKAGE
    return Bracket(lower, upper, good) if good is not None and upper.max() < np.inf else None


def _lower(bellman: Bellman, values: Floats, margin: float) -> tuple[Floats, Flags | None]:
    rewards, errors = advantages(bellman, values)
    correction, gains, rounding = _corrected(bellman, rewards - errors, -margin)
    best = bellman.pairs.spread(bellman.best(gains))
    # The margin charges for each step, so the pairs that gain most are the quickest.
    good = (gains > rounding) & (gains >= best - margin / 8)
    return np.nextafter(values + correction, -np.inf), good if bellman.pairs.any_of(
        good
    ).all() else None


def _upper(bellman: Bellman, values: Floats, margin: float) -> Floats:
    rewards, errors = advantages(bellman, values)
    correction, gains, rounding = _corrected(bellman, rewards + errors, margin)
    if not (gains < -rounding).all():
        return np.full_like(values, np.inf)
    return np.nextafter(values + correction, np.inf)


def _upper_with_plateaus(
    bellman: Bellman, flattened: tuple[Bellman, Ints] | None, values: Floats, margin: float
) -> Floats:
    """On a plateau a policy may wander all but for ever, and the margin would add up.

    Merging the plateau into one state ends that, and can only raise the true values.
    """
    if flattened:
        merged, heads = flattened
        if (upper := _upper(merged, values[heads], margin)).max() < np.inf:
            return upper
    return _upper(bellman, values, margin)


def _flattened(bellman: Bellman, values: Floats, step: float) -> tuple[Bellman, Ints] | None:
    """Merge neighbours whose values differ by at most `step`, or by less for small values."""
    if bellman.gamma < 1:
        return None
    graph = Graph(bellman)
    moves = graph.between_states((bellman.rewards == 0) & ~graph.ends)
    here, there = values[run_numbers(moves.indptr)], values[moves.indices]
    flat = step / max(largest_magnitude(values), step)
    moves.data *= np.abs(there - here) <= flat * np.abs(here)
    moves.eliminate_zeros()
    count, labels = scipy.sparse.csgraph.connected_components(moves, directed=False)
    if count == bellman.n_states:
        return None
    heads = first_alike(labels)
    idle = (bellman.rewards <= 0) & ~graph.ends & ~graph.leaves(labels)
    try:
        # Merging may close new free end components.
        reduction = reduced(quotient(bellman, heads, ~idle).bellman)
    except UnboundedError:
        return None
    return reduction.bellman, heads


def _corrected(bellman: Bellman, rewards: Floats, bonus: float) -> tuple[Floats, Floats, Floats]:
    """The values with a bonus for each step, their advantages without it, and the rounding."""
    start = np.zeros(bellman.n_states)
    correction = settle(bellman.with_rewards(rewards + bonus), start, abs(bonus) / 4)
    return correction, *advantages(bellman.with_rewards(rewards), correction)

"""Proven lower and upper values, where 1 / (1 - gamma) is infinite or too large to be of use.

If a backup raises every entry of L, then L is below the true values; if it lowers every entry
of U, then U is above them. To find such L and U near given values V, solve the model whose
rewards are the advantages at V, less or plus a small margin. Its values are the corrections to
V. They are small, so they are accurate, and one backup checks them, however they were found.
"""

from typing import NamedTuple

import numpy as np

from dp_envs.arrays import ROUNDOFF, Flags, Floats, largest_magnitude
from dp_planners.bellman.operator import Bellman
from dp_planners.bellman.rewiring import ENDED, ended_in
from dp_planners.bellman.total_reward import Solver

_ATTEMPTS = 6
_FIRST_GUESS_OF_STEPS = 1000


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


def bracket(bellman: Bellman, values: Floats, width: float, solver: Solver) -> Bracket | None:
    """A bracket no wider than `width`, or else the narrowest that floats allow, if any."""
    margin = width * max(1 / _FIRST_GUESS_OF_STEPS, (1 - bellman.gamma) / 4)
    if not bellman.backup(values).largest_change <= width:
        values = solver(bellman, np.zeros_like(values), margin / 4)
    best = None
    for _ in range(_ATTEMPTS):
        lower, good = _lower(bellman, values, margin, solver)
        upper = None if good is None else _upper(bellman, values, margin, width, solver)
        if np.isfinite(lower).all():
            values = lower
        if good is None or upper is None:
            margin /= _FIRST_GUESS_OF_STEPS
            continue
        found = Bracket(lower, upper, good)
        if best is not None and found.width > best.width / 2:
            return min(best, found, key=lambda each: each.width)
        if (best := found).width <= width:
            break
        margin *= min(width / found.width, 1 / _FIRST_GUESS_OF_STEPS)
    return best


def _lower(
    bellman: Bellman, values: Floats, margin: float, solver: Solver
) -> tuple[Floats, Flags | None]:
    advantages, errors = bellman.advantages(values)
    errors_model = bellman.with_rewards(advantages - errors)
    correction, gains, rounding = _corrected(errors_model, -margin, solver)
    best = bellman.spread(bellman.best(gains))
    # The margin charges for each step, so the pairs that gain most are the quickest.
    good = (gains > rounding) & (gains >= best - margin / 8)
    return np.nextafter(values + correction, -np.inf), good if bellman.any_of(good).all() else None


def _upper(
    bellman: Bellman, values: Floats, margin: float, width: float, solver: Solver
) -> Floats | None:
    # Where every policy earns the top prize, some may take all but for ever, and the margin
    # would add up over their steps. The prize itself is the bound there.
    prize = _top_prize(bellman)
    at_top = prize - values <= width / 2
    values = np.where(at_top, prize, values)
    advantages, errors = bellman.advantages(values)
    errors_model, real = bellman.with_rewards(advantages + errors), True
    if at_top.any():
        errors_model, origin = ended_in(errors_model, at_top)
        real = origin != ENDED
    correction, gains, rounding = _corrected(errors_model, margin * real, solver)
    if not (gains < -rounding).all(where=real):
        return None
    return np.nextafter(np.where(at_top, prize, values + correction), np.inf)


def _corrected(
    model: Bellman, bonus: Floats | float, solver: Solver
) -> tuple[Floats, Floats, Floats]:
    """The values with a bonus for each step, their advantages without it, and the rounding."""
    precision = largest_magnitude(np.asarray(bonus)) / 4
    correction = solver(
        model.with_rewards(model.rewards + bonus), np.zeros(model.n_states), precision
    )
    return correction, *model.advantages(correction)


def _top_prize(bellman: Bellman) -> float:
    """At gamma 1, a number that no value exceeds because rewards come only with the end."""
    if bellman.gamma < 1 or bellman.exits is None:
        return np.inf
    ends = bellman.exits > 0
    if (bellman.rewards[~ends] > 0).any():
        return np.inf
    highest = bellman.rewards + 2 * bellman.precision * bellman.reward_sizes
    return float((highest[ends] / bellman.exits[ends]).max())

"""Bounds on the average reward, rounding included.

Along any run, the advantages r + P h - h of any vector h add up to the rewards, but for two
entries of h. So they have the same long-run mean. No policy that stays in an end component earns
more than the highest advantage there, and a closed class earns at least its lowest.
"""

from typing import NamedTuple

import numpy as np

from dp_envs.support.arrays import Flags, Floats, Ints
from dp_planners.analysis.recurrence import EndComponents
from dp_planners.numerics import tuning
from dp_planners.numerics.average import GainSearch, tied_pairs, typical
from dp_planners.numerics.linear import ChainSolver
from dp_planners.numerics.long_run import LongRun
from dp_planners.operators.advantages import advantages
from dp_planners.operators.bellman import Bellman, reward_sizes
from dp_planners.proofs.bounds import checked_backup

_CANCELLING = 1e-3
"""A gain below this share of its rewards says too little about their mean size."""
_LEAST_UNIT = 1e-200


class Gains(NamedTuple):
    """`plan` earns at least `lower`, and no policy more than `upper`.

    Each array has an entry for each state, or for each end component.
    """

    lower: Floats
    upper: Floats
    scales: Floats
    """About the long-run mean of the sizes of the plan's rewards, or less."""
    plan: Ints
    exhausted: bool
    """Whether the gap is down to rounding."""

    @property
    def centres(self) -> Floats:
        """The middle of the bounds, but exactly 0 for a plan that is paid nothing."""
        nothing = (self.scales == 0) & (np.abs(self.lower) <= _LEAST_UNIT)
        return np.where(nothing, 0.0, self.lower / 2 + self.upper / 2)


def one_gain(bellman: Bellman, bias: Floats) -> Gains:
    """The extremes of T h - h over the whole model, which need no graph."""
    backup, rounding = checked_backup(bellman, bias)
    low, high = backup.lowest_change, backup.highest_change
    scale = max(low, -high, float(np.abs(bellman.rewards[backup.pairs]).min()))
    lower, upper, scales = np.outer((low - rounding, high + rounding, scale), np.ones(len(bias)))
    return Gains(lower, upper, scales, backup.pairs, high - low <= 2 * rounding)


class ComponentProof:
    """Bounds the best gain of staying in each end component.

    It holds two sets of rewards for the components' pairs: one under which every policy's gain
    is at least its true one, and one under which it is at most that.
    """

    def __init__(self, components: EndComponents, bias: Floats) -> None:
        self._components, self._groups = components, components.groups
        self._model = model = components.part.bellman
        means, errors = advantages(model, bias)
        self._over, self._under = means + errors, means - errors
        q = model.q_values(bias)
        greedy = model.pairs.first_of(tied_pairs(model, q, typical(bias)))
        plan, home = components.with_one_class(greedy, self._under[greedy])
        self.gains = self._bounded(plan, home, self._under[plan])

    def refine(self) -> Floats:
        """Solve for what the bias lacks, and return that.

        Its rewards are the advantages, so it is small, and so is its rounding. It also spreads
        the rounding of a huge reward over the long run, in which that may never be met.
        """
        model, old = self._model, self.gains
        correction = self._solved(self._over, old.plan)
        self._over = np.add(*advantages(model.with_rewards(self._over), correction))
        self._under = np.subtract(*advantages(model.with_rewards(self._under), correction))
        # Pairs tie if rounding cannot tell them apart, and the plan then keeps its own.
        best = model.pairs.spread(model.best(self._under))
        tied = self._over + (self._over - self._under) >= best
        greedy = np.where(tied[old.plan], old.plan, model.pairs.first_of(tied))
        plan, home = self._components.with_one_class(greedy, self._under[greedy])
        chain = model.following(plan).with_rewards(self._under[plan])
        under = np.subtract(*advantages(chain, self._solved(self._under, plan, improving=False)))
        new = self._bounded(plan, home, under)
        better = new.lower >= old.lower
        self.gains = Gains(
            np.where(better, new.lower, old.lower),
            np.minimum(new.upper, old.upper),
            np.where(better, new.scales, old.scales),
            np.where(better[self._groups.numbers], new.plan, old.plan),
            exhausted=True,
        )
        return correction

    def _solved(self, rewards: Floats, plan: Ints, *, improving: bool = True) -> Floats:
        """The bias for these rewards. Each component is solved in units of its own gap."""
        model, numbers, gains = self._model, self._groups.numbers, self.gains
        unit = np.maximum(gains.upper - gains.lower, _LEAST_UNIT)[numbers]
        scaled = (rewards - model.pairs.spread(gains.lower[numbers])) / model.pairs.spread(unit)
        search = GainSearch(model.with_rewards(scaled), self._components, plan, tuning.LOOKAHEAD)
        bias = np.zeros(model.n_states)
        for bias in search.biases(bias):  # noqa: B020, B007
            if not improving:
                break
        return bias * unit

    def _bounded(self, plan: Ints, home: Flags, under: Floats) -> Gains:
        """`home` flags the plan's closed classes, and `under` has its lower rewards."""
        model, groups, sizes = self._model, self._groups, reward_sizes(self._model)

        def lowest_at_home(by_state: Floats) -> Floats:
            return groups.lowest(np.where(home, by_state, np.inf))

        # The rewards themselves are the advantages of h = 0, and they show a gain of 0 exactly.
        errors = model.facts.precision * sizes
        lower = np.maximum(lowest_at_home(under), lowest_at_home((model.rewards - errors)[plan]))
        upper = np.minimum(
            groups.highest(model.best(self._over)),
            groups.highest(model.best(model.rewards + errors)),
        )
        paid = sizes[plan] / 2
        scales = np.maximum(np.maximum(lower, -upper), lowest_at_home(paid))
        if (scales < _CANCELLING * (largest := -lowest_at_home(-paid))).any():
            means = LongRun(model.following(plan), ChainSolver()).means(paid)
            scales = np.maximum(scales, np.minimum(groups.lowest(means), largest))
        rounding = groups.highest((self._over - self._under)[plan])
        return Gains(lower, upper, scales, plan, bool((upper - lower <= 4 * rounding).all()))

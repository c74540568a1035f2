"""The average reward per step: gain g and bias h with g + h = max (r + P h)."""

from collections.abc import Iterator
from itertools import islice

import numpy as np

from dp_envs.support.arrays import Flags, Floats
from dp_planners.analysis.recurrence import with_one_class
from dp_planners.numerics import tuning
from dp_planners.numerics.howard import PolicySearch
from dp_planners.numerics.proposal import Proposal
from dp_planners.operators.bellman import Bellman, can_be_listed
from dp_planners.operators.pairs import Policy


def average_stages(bellman: Bellman, bias: Floats) -> Iterator[Proposal]:
    """Sweeps, which suffice where the model mixes fast, and then policy iteration."""
    if bellman.n_states > tuning.MOST_STATES_TO_SKIP_RELATIVE_SWEEPS:
        sweeps = tuning.RELATIVE_SWEEPS if can_be_listed(bellman) else None
        for proposal in islice(relative_value_iteration(bellman, bias), sweeps):
            yield proposal
        bias = proposal.values
    yield from average_policy_iteration(bellman, bellman.backup(bias).pairs, bias)


def relative_value_iteration(bellman: Bellman, bias: Floats) -> Iterator[Proposal]:
    while True:
        backup = bellman.backup(bias)
        bias = (1 - tuning.RELATIVE_STEP) * bias + tuning.RELATIVE_STEP * backup.values
        bias -= bias[0]
        span = backup.highest_change - backup.lowest_change
        yield Proposal(bias, largest_change=span, method="relative value iteration")


def average_policy_iteration(bellman: Bellman, policy: Policy, bias: Floats) -> Iterator[Proposal]:
    for bias in _UnichainSearch(bellman, policy).by_linear_solves(bias, 0.0):  # noqa: B020
        yield Proposal(bias, stable=False, method="policy iteration")


class _UnichainSearch(PolicySearch):
    """Keeps to policies with one closed class, whose gain is the same from every state."""

    def _evaluate(self, guess: Floats, precision: float) -> tuple[Floats, float] | None:
        found = self.solver.gain_and_bias(self.bellman.following(self.policy), guess, precision)
        return None if found is None else (np.append(0.0, found[1:]), found[0])

    def _first(self, policy: Policy) -> Policy:
        return self._repaired(policy, np.zeros(self.bellman.n_states, bool))

    def _repaired(self, policy: Policy, improved: Flags) -> Policy:
        # A closed class with an improved state has a higher gain than the old one.
        assert self.graph
        return with_one_class(self.graph, self.bellman.pairs.likeliest(policy), improved)

    def _has_fallen(self, values: Floats) -> bool:
        """The bias may fall as the gain rises."""
        return False

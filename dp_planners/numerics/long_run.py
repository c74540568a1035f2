"""The gains and the bias of a Markov chain: g = P g and g + h = r + P h."""

from collections.abc import Callable

import numpy as np

from dp_envs.support.arrays import Floats
from dp_planners.analysis.recurrence import Groups, closed_classes, restricted
from dp_planners.errors import NotConvergedError
from dp_planners.numerics import tuning
from dp_planners.numerics.linear import ChainSolver
from dp_planners.operators.bellman import Bellman
from dp_planners.operators.vectors import largest_magnitude


class LongRun:
    """Solves the closed classes first, so that no reward outside them disturbs their gains.

    A chain that is not `listed` is taken to have one class. Each solve raises
    `NotConvergedError` if it fails.
    """

    def __init__(self, chain: Bellman, solver: ChainSolver, listed: bool = True) -> None:
        self._chain, self._solver, n_states = chain, solver, chain.n_states
        one_class = np.ones(n_states, bool), np.zeros(n_states, int)
        recurrent, labels = closed_classes(chain) if listed else one_class
        self._closed, self._classes = restricted(chain, recurrent), Groups(labels[recurrent])
        self._transient = None if recurrent.all() else restricted(chain, ~recurrent)

    def means(self, by_state: Floats) -> Floats:
        """From each state, the long-run mean of `by_state`. That of the rewards is the gain."""
        return self._carried_back(self._in_classes(by_state, np.zeros_like(by_state))[0])

    def gains_and_bias(self, guess: Floats, *, centred: bool) -> tuple[Floats, Floats]:
        """In each class the bias has a long-run mean of 0 if `centred`, and else starts at 0."""
        gains, bias = self._in_classes(self._chain.rewards, guess)
        if centred:
            bias -= self._in_classes(bias, np.zeros_like(bias))[0]
        gains = self._carried_back(gains)
        return gains, self._extended(bias, self._chain.rewards - gains, guess)

    def _in_classes(self, rewards: Floats, guess: Floats) -> tuple[Floats, Floats]:
        closed, states, _ = self._closed
        heads, own = self._classes.firsts[self._classes.numbers], guess[states]
        found = _tamed(
            closed.with_rewards(rewards[states]),
            lambda chain: self._solver.gain_and_bias(chain, own - own[heads], 0.0, heads),
        )
        gains, bias = np.zeros((2, len(rewards)))
        gains[states] = found[heads]
        found[heads] = 0
        bias[states] = found
        return gains, bias

    def _carried_back(self, gains: Floats) -> Floats:
        known = gains[self._closed.states]
        if known.min() == known.max():
            return np.full_like(gains, known[0])
        return self._extended(gains, np.zeros_like(gains), gains)

    def _extended(self, known: Floats, rewards: Floats, guess: Floats) -> Floats:
        """Fill in the transient states, which collect `rewards` and then what is `known`."""
        if self._transient:
            transient, states, _ = self._transient
            paid = (rewards + self._chain.storage.expect(known))[states]
            known[states] = _tamed(
                transient.with_rewards(paid),
                lambda chain: self._solver.values(chain, guess[states], 0.0),
            )
        return known


def slightly_discounted(bellman: Bellman) -> Bellman:
    fields = bellman.pairs, bellman.storage, bellman.rewards
    return Bellman(*fields, tuning.STAND_IN_GAMMA, bellman.exits, bellman.cancelled)


def _tamed(chain: Bellman, solve: Callable[[Bellman], Floats | None]) -> Floats:
    """The solution, or where some states are all but never left, that of a slight discount.

    Floats then lose even the sign of the true one. The stand-in still tells good from bad.
    """
    if not (size := largest_magnitude(chain.rewards)):
        return np.zeros(chain.n_states)
    found = solve(chain)
    if found is not None and (top := largest_magnitude(found)) > tuning.BIAS_TO_DOUBT * size:
        # A step of inverse iteration: the bias of being paid the bias is about the slowest exit.
        steps = solve(chain.with_rewards(found / top))
        if steps is None or largest_magnitude(steps) > tuning.MOST_STEPS_TO_MIX:
            found = None
    if found is None:
        found = solve(slightly_discounted(chain))
    if found is None:
        raise NotConvergedError("a policy mixes too slowly for 64-bit floats to give its bias")
    return found.copy()

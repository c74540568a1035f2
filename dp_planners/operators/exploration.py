"""The operator whose optimal values are those of the best epsilon-soft policy.

Such a policy gives each of a state's n actions a probability of at least epsilon / n. So each pair
becomes an intention, which with probability epsilon turns into any of the n:

    Q_soft(s, a) = (1 - epsilon) Q(s, a) + epsilon * mean over a' of Q(s, a')

Listing those rows takes n times the model's memory. Where that is too much, either the mean is
taken in each backup, or each state gets an *exploring state*, which holds its mean row once.
"""

import numpy as np
import scipy

from dp_envs.model.rows import settled_means
from dp_envs.support.arrays import ROUNDOFF, Floats, Ints, offsets, take_runs
from dp_planners.operators.bellman import Bellman, mixed, reward_sizes
from dp_planners.operators.listed import Sparse
from dp_planners.operators.pairs import Pairs
from dp_planners.operators.storage import Matrix, Storage

MOST_GROWTH_TO_LIST = 8
MOST_ENTRIES_TO_LIST_ANYHOW = 2_000_000


def is_cheap_to_soften(bellman: Bellman) -> bool:
    growth = np.square(bellman.pairs.counts, dtype=float).sum() / bellman.n_pairs
    entries = growth * max(bellman.facts.n_entries, bellman.n_pairs)
    return growth <= MOST_GROWTH_TO_LIST or entries <= MOST_ENTRIES_TO_LIST_ANYHOW


def epsilon_soft(bellman: Bellman, epsilon: float) -> Bellman:
    """It has the same states and pairs."""
    pairs = bellman.pairs
    if is_cheap_to_soften(bellman):
        return mixed(bellman, _lotteries(pairs, np.arange(pairs.n_pairs), epsilon), pairs)
    storage = Exploring(bellman.storage, pairs, epsilon)
    rewards, cancelled = _soft_rewards(bellman, epsilon, storage.precision)
    exits = None if bellman.exits is None else _softened(pairs, bellman.exits, epsilon)
    return Bellman(pairs, storage, rewards, bellman.gamma, exits, cancelled)


class Exploring(Storage):
    """The soft rows, as a mean over another storage's products."""

    def __init__(self, whole: Storage, pairs: Pairs, epsilon: float) -> None:
        precision = whole.precision + (3 * int(pairs.counts.max()) + 6) * ROUNDOFF
        super().__init__(whole.shape, whole.n_entries + 3 * pairs.n_pairs, precision)
        self._whole, self._pairs, self._epsilon = whole, pairs, epsilon

    def expect(self, values: Floats) -> Floats:
        return _softened(self._pairs, self._whole.expect(values), self._epsilon)

    def carry(self, weights: Floats) -> Floats:
        # The mixing is symmetric.
        return self._whole.carry(_softened(self._pairs, weights, self._epsilon))

    def take(self, rows: Ints) -> Storage:
        if len(rows) > self._pairs.n_states:
            return super().take(rows)
        return self._whole.mix(_lotteries(self._pairs, rows, self._epsilon))


def with_exploring_states(bellman: Bellman) -> Bellman:
    """Add for each state s the state S + s, which no pair leads to.

    Its one pair pays nothing, and moves as a random action of s does.
    """
    pairs, n_states = bellman.pairs, bellman.n_states
    uniform, nothing = bellman.following(pairs.spread(1 / pairs.counts)), np.zeros(n_states)
    matrix = scipy.sparse.vstack((bellman.matrix(), uniform.matrix()), format="csr")
    matrix.resize((matrix.shape[0], 2 * n_states))
    return Bellman(
        Pairs(offsets(np.append(pairs.counts, np.ones(n_states, np.int32)))),
        Sparse.of(matrix, uniform.facts.precision),
        np.append(bellman.rewards, nothing),
        bellman.gamma,
        None if bellman.exits is None else np.append(bellman.exits, _exits(uniform)),
        None if bellman.cancelled is None else np.append(bellman.cancelled, nothing),
    )


def through_exploring_states(extended: Bellman, epsilon: float) -> Bellman:
    """`epsilon_soft`, for an operator `with_exploring_states`: exploring leads to those.

    That detour must cost no discount. So the result has gamma 1, and ends the episode instead.
    """
    pairs, gamma = extended.pairs, extended.gamma
    # With one action there is nothing to explore. That covers the exploring states themselves.
    explores = pairs.spread(pairs.counts > 1)
    intended = np.where(explores, 1 - epsilon, 1.0)
    targets = pairs.states[explores] + pairs.n_states // 2
    arrays = np.full(len(targets), float(epsilon)), targets, offsets(explores.astype(np.int32))
    detours = scipy.sparse.csr_array(arrays, (pairs.n_pairs, pairs.n_states))
    matrix = scipy.sparse.diags_array(gamma * intended, format="csr") @ extended.matrix() + detours
    precision = extended.facts.precision + (int(pairs.counts.max()) + 9) * ROUNDOFF
    rewards, cancelled = _soft_rewards(extended, epsilon, precision)
    exits = intended * (gamma * _exits(extended) + (1 - gamma))
    storage = Sparse.of(matrix, precision)
    return Bellman(pairs, storage, rewards, 1.0, exits if exits.any() else None, cancelled)


def _exits(bellman: Bellman) -> Floats:
    return np.zeros(bellman.n_pairs) if bellman.exits is None else bellman.exits


def _softened(pairs: Pairs, by_pair: Floats, epsilon: float) -> Floats:
    means = np.add.reduceat(by_pair, pairs.first[:-1]) / pairs.counts
    return (1 - epsilon) * by_pair + pairs.spread(epsilon * means)


def _soft_rewards(
    bellman: Bellman, epsilon: float, precision: float
) -> tuple[Floats, Floats | None]:
    means = _softened(bellman.pairs, bellman.rewards, epsilon)
    return settled_means(means, _softened(bellman.pairs, reward_sizes(bellman), epsilon), precision)


def _lotteries(pairs: Pairs, intentions: Ints, epsilon: float) -> Matrix:
    """A row for each intended pair: the chance that it turns into each pair."""
    states = pairs.states[intentions]
    starts, siblings = take_runs(pairs.first, states)
    counts = pairs.counts[states]
    weights = (epsilon / counts).repeat(counts)
    weights[siblings == intentions.repeat(counts)] += 1 - epsilon
    return scipy.sparse.csr_array((weights, siblings, starts), (len(intentions), pairs.n_pairs))

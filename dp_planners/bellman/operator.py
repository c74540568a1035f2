"""The Bellman operator: all that a planner sees of a model.

    Q(s, a) = r(s, a) + gamma * sum over s' of P(s' | s, a) V(s')        (T V)(s) = max Q(s, a)

Q values and policies are flat arrays over the legal pairs, sorted by state and then action.
Transitions that end the episode are left out of P, so a row may sum to less than 1.
"""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, NamedTuple

import numpy as np
import scipy
from numpy.typing import NDArray

from dp_envs.model.rows import FieldsOnly, pick, settled_means
from dp_envs.support.arrays import (
    ROUNDOFF,
    Flags,
    Floats,
    Ints,
    extremes,
    largest_magnitude,
    run_lengths,
    run_numbers,
    sums_by,
)

Matrix = Any
"""A SciPy CSR array."""

Policy = NDArray[Any]
"""The chosen pair of each state (integers), or a weight for each pair (floats)."""


class Backup(NamedTuple):
    values: Floats
    pairs: Ints
    """A best pair of each state."""
    lowest_change: float
    highest_change: float

    @property
    def largest_change(self) -> float:
        return max(self.highest_change, -self.lowest_change)


@dataclass(frozen=True, eq=False, kw_only=True)
class Bellman(FieldsOnly, ABC):
    """A storage supplies `expect`, `matrix` and its rows' selections; the rest follows."""

    first_pair: Ints
    """State s owns pairs `first_pair[s]` up to `first_pair[s + 1]`, and at least one."""
    rewards: Floats
    gamma: float
    exits: Floats | None
    """Each pair's probability of ending the episode, if any pair can."""
    precision: float
    """The relative rounding error of one row's expectation."""
    cancelled: Floats | None = None
    """How much cancelled in each pair's mean reward."""

    on_cpu: ClassVar[bool] = True
    """If not, values are the device's own vectors, and only `backup` and `following` work."""

    @abstractmethod
    def expect(self, values: Floats) -> Floats:
        """P @ values, as a new array."""

    @abstractmethod
    def carry(self, weights: Floats) -> Floats:
        """weights @ P: where a weight on each pair ends up after one step."""

    @abstractmethod
    def matrix(self) -> Matrix:
        """P, of shape (pairs, states), with no stored zeros. It must not be changed."""

    @property
    @abstractmethod
    def n_entries(self) -> int:
        """About how many numbers one backup reads."""

    @abstractmethod
    def sweep(self, values: Floats, order: Ints | None = None) -> Backup:
        """Back up the states one by one, ascending or in `order`, each from the newest values."""

    @abstractmethod
    def sweep_q(self, q: Floats, order: Ints | None = None, policy: Floats | None = None) -> Floats:
        """New Q values after updating them pair by pair: for the best policy, or for `policy`."""

    @abstractmethod
    def _taken(self, pairs: Ints) -> dict[str, Any]:
        """The storage's own fields for these rows."""

    @abstractmethod
    def _mixed(self, mixture: Matrix) -> tuple[dict[str, Any], int]:
        """The storage's own fields for the rows `mixture @ P`, and the longest one's length."""

    @property
    def n_states(self) -> int:
        return len(self.first_pair) - 1

    @property
    def n_pairs(self) -> int:
        return len(self.rewards)

    @property
    def is_chain(self) -> bool:
        return len(self.rewards) == len(self.first_pair) - 1

    @property
    def can_be_listed(self) -> bool:
        """Whether `matrix` is small enough to ask for."""
        return True

    @property
    def prefers_in_place(self) -> bool:
        return True

    @cached_property
    def states(self) -> Ints:
        """The state of each pair."""
        return run_numbers(self.first_pair)

    def q_values(self, values: Floats) -> Floats:
        q = self.expect(values)
        q *= self.gamma
        q += self.rewards
        return q

    def backup(self, values: Floats) -> Backup:
        """Back up every state from the same values."""
        q = self.q_values(values)
        return self._backup_of(q, self.best_pairs(q), values)

    def _backup_of(self, q: Floats, pairs: Ints, values: Floats) -> Backup:
        new_values = q if self.is_chain else q.take(pairs)
        return Backup(new_values, pairs, *extremes(new_values - values))

    def advantages(self, values: Floats) -> tuple[Floats, Floats]:
        """Each pair's Q value less its state's value, and how far rounding can have moved that.

        It is worked out from differences between values, so its error follows those, and not
        the size of the values themselves.
        """
        drift, drift_size = self._drift(values)
        lost = self.leaks * self.spread(values)
        errors = self.precision * (self.reward_sizes + drift_size + np.abs(lost))
        return self.rewards + self.gamma * drift - lost, errors

    def _drift(self, values: Floats) -> tuple[Floats, Floats | float]:
        """Each pair's expected change of value, and the expected size of that change."""
        matrix = self.matrix()
        pairs = run_numbers(matrix.indptr)
        terms = matrix.data * (values[matrix.indices] - self.spread(values)[pairs])
        return sums_by(pairs, terms, self.n_pairs), sums_by(pairs, np.abs(terms), self.n_pairs)

    @property
    def leaks(self) -> Floats | float:
        """The share of the future that each pair loses to the discount and to ending."""
        return 1 - self.gamma if self.exits is None else self.gamma * self.exits + (1 - self.gamma)

    def with_rewards(self, rewards: Floats) -> "Bellman":
        return replace(self, rewards=rewards, cancelled=None)

    def best(self, q: Floats) -> Floats:
        """Each state's highest Q value."""
        return np.maximum.reduceat(q, self.first_pair[:-1])

    def best_pairs(self, q: Floats) -> Ints:
        if self.is_chain:
            return self.first_pair[:-1]
        if self._pairs_per_state:
            return self.first_pair[:-1] + q.reshape(-1, self._pairs_per_state).argmax(axis=1)
        return self.first_of(~(q < self.spread(self.best(q))))

    def mean(self, q: Floats, policy: Policy) -> Floats:
        """Each state's expected Q value under a policy."""
        if policy.dtype.kind != "f":
            return q[policy]
        return np.add.reduceat(policy * q, self.first_pair[:-1])

    def spread(self, by_state: Any) -> Any:
        """For each pair, its state's entry."""
        return by_state.repeat(self.pair_counts)

    def first_of(self, chosen: Flags) -> Ints:
        """Each state's first chosen pair. Every state must have one."""
        pairs = chosen.nonzero()[0]
        if len(pairs) == self.n_states:
            return pairs
        owners = self.states[pairs]
        return pairs[np.append(True, owners[1:] != owners[:-1])]

    def any_of(self, chosen: Flags) -> Flags:
        """Whether each state has a chosen pair."""
        return np.logical_or.reduceat(chosen, self.first_pair[:-1])

    def count_differences(self, pairs: Ints, others: Ints) -> int:
        """The number of states in which two policies differ."""
        return int(np.count_nonzero(pairs != others))

    def as_weights(self, policy: Policy) -> Floats:
        if policy.dtype.kind == "f":
            return policy.astype(np.float64, copy=False)
        weights = np.zeros(self.n_pairs)
        weights[policy] = 1
        return weights

    def shared_among(self, chosen: Flags | Floats) -> Floats:
        """The policy that takes each state's pairs in proportion to `chosen`."""
        return chosen / self.spread(np.add.reduceat(chosen, self.first_pair[:-1], dtype=float))

    def following(self, policy: Policy) -> "Bellman":
        """The operator of a fixed policy: a Markov chain, with one pair for each state."""
        if policy.dtype.kind != "f":
            return self.restricted(policy.astype(np.int32, copy=False), self._one_pair_each)
        used = policy.nonzero()[0]
        if len(used) == self.n_states:
            return self.following(used)
        mixture = scipy.sparse.csr_array(
            (policy[used], used, used.searchsorted(self.first_pair)), (self.n_states, self.n_pairs)
        )
        return self.mixed(mixture, self._one_pair_each)

    def restricted(self, pairs: Ints, first_pair: Ints) -> "Bellman":
        """The operator of the given pairs alone."""
        return replace(
            self,
            first_pair=first_pair,
            rewards=self.rewards.take(pairs),
            exits=pick(self.exits, pairs),
            cancelled=pick(self.cancelled, pairs),
            **self._taken(pairs),
        )

    def mixed(self, mixture: Matrix, first_pair: Ints) -> "Bellman":
        """The operator whose pairs are lotteries over ours, one for each row of `mixture`."""
        parts = int(run_lengths(mixture.indptr).max())
        fields, longest_row = self._mixed(mixture)
        precision = self.precision + (3 * parts + 3 + longest_row) * ROUNDOFF
        sizes = mixture @ self.reward_sizes
        rewards, cancelled = settled_means(mixture @ self.rewards, sizes, precision)
        return replace(
            self,
            first_pair=first_pair,
            rewards=rewards,
            exits=None if self.exits is None else mixture @ self.exits,
            precision=precision,
            cancelled=cancelled,
            **fields,
        )

    def final_states(self) -> Flags:
        """The states in which nothing more can happen: no reward, and no move to another."""
        matrix = self.matrix()
        pairs = run_numbers(matrix.indptr)
        eventful = self.rewards != 0
        eventful[pairs[matrix.indices != self.states[pairs]]] = True
        return ~self.any_of(eventful)

    def predecessors(self) -> Matrix:
        """Shape (states, pairs): the probability with which each pair leads to each state."""
        return self.matrix().T.tocsr()

    @cached_property
    def reward_sizes(self) -> Floats:
        """The magnitude that the rounding of each pair's reward follows."""
        return np.abs(self.rewards) + (0.0 if self.cancelled is None else self.cancelled)

    def rounding(self, size: float, new_size: float) -> float:
        """The most that rounding moves a backup of values up to `size` to values up to `new_size`.

        A pair that is best or nearly so has a reward of at most the two sizes together, so a
        huge penalty elsewhere costs no accuracy.
        """
        return self.precision * (2 * size + new_size + self._most_cancelled)

    def noise(self, values: Floats) -> float:
        """The change that rounding typically leaves, below which iterating is futile."""
        return 2 * math.sqrt(self.precision * ROUNDOFF) * largest_magnitude(values)

    @cached_property
    def pair_counts(self) -> Ints:
        return run_lengths(self.first_pair)

    @cached_property
    def _pairs_per_state(self) -> int | None:
        count = self.n_pairs // self.n_states
        return count if self.pair_counts.min() == count == self.pair_counts.max() else None

    @cached_property
    def _one_pair_each(self) -> Ints:
        return np.arange(self.n_states + 1, dtype=np.int32)

    @cached_property
    def _most_cancelled(self) -> float:
        return 0.0 if self.cancelled is None else float(self.cancelled.max())

"""The reduction over actions.

A *pair* is a state with one of its legal actions. Q values and policies are flat arrays over the
pairs, sorted by state and then action.
"""

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dp_envs.support.arrays import Array, Flags, Floats, Ints, run_lengths, run_numbers

Policy = NDArray[Any]
"""The chosen pair of each state (integers), or a weight for each pair (floats)."""


def is_mixed(policy: Policy) -> bool:
    """Whether a policy is given as weights."""
    return policy.dtype.kind == "f"


class Pairs:
    """State s owns pairs `first[s]` up to `first[s + 1]`, and at least one."""

    def __init__(self, first: Ints) -> None:
        self.first, self.n_states, self.n_pairs = first, len(first) - 1, first.item(-1)
        self.is_chain = self.n_pairs == self.n_states

    @cached_property
    def states(self) -> Ints:
        """The state of each pair."""
        return run_numbers(self.first)

    @cached_property
    def counts(self) -> Ints:
        return run_lengths(self.first)

    @cached_property
    def one_each(self) -> "Pairs":
        """Those of a Markov chain on the same states."""
        return Pairs(np.arange(self.n_states + 1, dtype=np.int32))

    def best(self, q: Floats) -> Floats:
        return np.maximum.reduceat(q, self.first[:-1])

    def argmax(self, q: Policy) -> Ints:
        """Each state's first best pair."""
        if self.is_chain:
            return self.first[:-1]
        if self._common_count:
            return self.first[:-1] + q.reshape(-1, self._common_count).argmax(axis=1)
        return self.first_of(~(q < self.spread(np.maximum.reduceat(q, self.first[:-1]))))

    def mean(self, q: Floats, policy: Policy) -> Floats:
        return np.add.reduceat(policy * q, self.first[:-1]) if is_mixed(policy) else q.take(policy)

    def spread(self, by_state: Array) -> Array:
        """For each pair, its state's entry."""
        return by_state.repeat(self.counts)  # type: ignore[return-value]

    def first_of(self, chosen: Flags) -> Ints:
        """Each state's first chosen pair. Every state must have one."""
        pairs = chosen.nonzero()[0]
        if len(pairs) == self.n_states:
            return pairs
        owners = self.states[pairs]
        return pairs[np.append(True, owners[1:] != owners[:-1])]

    def any_of(self, chosen: Flags) -> Flags:
        """Whether each state has a chosen pair."""
        return np.logical_or.reduceat(chosen, self.first[:-1])

    def as_weights(self, policy: Policy) -> Floats:
        if is_mixed(policy):
            return policy.astype(np.float64, copy=False)
        weights = np.zeros(self.n_pairs)
        weights.put(policy, 1)
        return weights

    def likeliest(self, policy: Policy) -> Ints:
        return self.argmax(policy) if is_mixed(policy) else policy.astype(np.int64, copy=False)

    def shared_among(self, chosen: Flags | Floats) -> Floats:
        """The policy that takes each state's pairs in proportion to `chosen`."""
        return chosen / self.spread(np.add.reduceat(chosen, self.first[:-1], dtype=float))

    @cached_property
    def _common_count(self) -> int | None:
        count = self.n_pairs // self.n_states
        return count if self.counts.min() == count == self.counts.max() else None

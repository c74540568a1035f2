"""The tables of the textbook's loops, sweep after sweep from zero."""

from collections.abc import Iterator
from itertools import chain, pairwise

import numpy as np

from dp_envs.support.arrays import Flags, Floats
from dp_planners.agents.grading.exercise import Exercise, Key
from dp_planners.operators.bellman import Bellman, can_be_listed
from dp_planners.operators.models import bellman_of

_MOST_ENTRIES_TO_LIST = 5_000_000


def textbook_runs(exercise: Exercise, *, with_q: bool) -> Iterator[tuple[str, Iterator[Key]]]:
    """Each way to write the loop, and its tables. Scripts that keep Q have more ways."""
    if with_q:
        yield "synchronous", _on_q(exercise, in_place=False)
    yield "synchronous", map(exercise.key_from, _on_v(exercise, in_place=False))
    if can_be_listed(exercise.operator, _MOST_ENTRIES_TO_LIST):
        yield "in place", map(exercise.key_from, _on_v(exercise, in_place=True))
        if with_q:
            yield "in place", _on_q(exercise, in_place=True)
            yield "in place", _noting_q(exercise)


def _swept(exercise: Exercise) -> tuple[Bellman, Flags, Floats | None]:
    """The operator, which actions are its pairs, and the policy's weight for each."""
    mask = exercise.mdp.action_mask
    if exercise.policy is None:
        return bellman_of(exercise.mdp, exercise.gamma), mask, None
    return exercise.operator, np.ones_like(mask), exercise.policy.ravel()


def _on_v(exercise: Exercise, *, in_place: bool) -> Iterator[Floats]:
    bellman, _, weights = _swept(exercise)
    target = bellman if weights is None else bellman.following(weights)
    values: Floats = np.zeros(bellman.n_states)
    while True:
        values = (target.sweep(values) if in_place else target.backup(values)).values
        yield values


def _on_q(exercise: Exercise, *, in_place: bool) -> Iterator[Key]:
    bellman, mask, weights = _swept(exercise)
    q_values = np.zeros(mask.shape)
    while True:
        if in_place:
            q_values[mask] = bellman.sweep_q(q_values[mask], None, weights)
        else:
            q_values[mask] = bellman.q_values(exercise.values_of(q_values))
        yield exercise.key_from(exercise.values_of(q_values), q_values.copy())


def _noting_q(exercise: Exercise) -> Iterator[Key]:
    """Sweeps V in place, and keeps the Q values that each backup worked out."""
    earlier = exercise.operator.matrix().tocoo(copy=True)
    earlier.data[earlier.col >= earlier.row // exercise.mdp.n_actions] = 0
    zeros = np.zeros(exercise.mdp.n_states)
    for old, new in pairwise(chain([zeros], _on_v(exercise, in_place=True))):
        expected = exercise.expected(old) + (earlier @ (new - old)).reshape(len(new), -1)
        yield exercise.key_from(new, exercise.rewards + exercise.gamma * expected)

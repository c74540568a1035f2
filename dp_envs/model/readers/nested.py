"""Reads Gymnasium's `P[state][action] = [(probability, next state, reward, terminated), ...]`."""

import struct
from collections.abc import Iterable, Mapping, Sequence, Sized
from functools import reduce
from itertools import starmap
from operator import iconcat
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dp_envs.model import validation
from dp_envs.model.sparse import SparseRows
from dp_envs.model.table import Table, locate_pairs
from dp_envs.model.validation import InvalidModelError, Locate
from dp_envs.support.arrays import Floats, Ints, offsets

NestedTable = Mapping[int, object] | Sequence[object] | NDArray[Any]

OUTCOME_FORM = "(probability, next_state, reward, terminated)"
_OUTCOME = struct.Struct("4d")
_LISTS = (list, tuple, np.ndarray)


def read_nested(table: NestedTable) -> Table:
    choices = [
        entry if type(entry) is dict else _by_action(state, entry)
        for state, entry in enumerate(_by_state(table))
    ]
    states = np.arange(len(choices)).repeat(_lengths(choices))
    actions = _action_numbers(_joined(choices), states)
    n_actions = int(actions.max(initial=0)) + 1
    validation.check_size(len(choices), n_actions)
    lists = _joined(map(dict.values, choices))
    return read_outcome_lists(
        lists, states, actions, len(choices), n_actions, locate_pairs(states, actions)
    )


def read_outcome_lists(
    lists: list[Any], states: Ints, actions: Ints, n_states: int, n_actions: int, locate: Locate
) -> Table:
    """One list of outcomes for each pair. An empty list marks an illegal action."""
    try:
        lengths = _lengths(lists)
        numbers = _numbers(_joined(lists))
    except (TypeError, ValueError, struct.error):
        raise _malformed(lists, locate) from None
    if not len(numbers):
        return Table.from_pairs(states[:0], actions[:0], n_actions, SparseRows.empty(n_states))
    legal = lengths.nonzero()[0]
    starts = offsets(lengths[legal])
    probabilities, next_states, rewards, flags = numbers.T.copy()
    terminated = flags != 0
    if (flags != terminated).any():
        entry = int((flags != terminated).argmax())
        place = validation.by_entry(locate, offsets(lengths))(entry)
        raise InvalidModelError(
            f"{place}: terminated must be True or False, not {flags[entry]:g}; "
            f"an outcome is {OUTCOME_FORM}"
        )
    rows = SparseRows.checked(
        n_states,
        starts,
        next_states,
        probabilities,
        lambda row: locate(legal[row]),
        outcome_rewards=rewards,
        terminated=terminated,
    )
    return Table.from_pairs(states[legal], actions[legal], n_actions, rows)


def _by_state(table: object) -> Iterable[object]:
    if isinstance(table, _LISTS):
        return table
    if not isinstance(table, Mapping):
        raise InvalidModelError(f"a table is a dict or a list, not {type(table).__name__}")
    for state in range(len(table)):
        if state not in table:
            raise InvalidModelError(
                f"state {state} is missing: a table's states must be 0 to {len(table) - 1}. "
                "For other labels, use MDP.from_function"
            )
    return map(table.__getitem__, range(len(table)))


def _by_action(state: int, entry: object) -> dict[Any, Any]:
    if isinstance(entry, Mapping):
        return dict(entry)
    if isinstance(entry, _LISTS):
        return dict(enumerate(entry))
    raise InvalidModelError(f"state {state}: expected a dict or a list of actions, not {entry!r}")


def _action_numbers(keys: list[Any], states: Ints) -> Ints:
    try:
        return np.frombuffer(struct.pack(f"{len(keys)}I", *keys), np.uint32).astype(np.int64)
    except (struct.error, TypeError):
        pair = next(
            pair
            for pair, key in enumerate(keys)
            if not (isinstance(key, int | np.integer) and 0 <= key < 2**32)
        )
    raise InvalidModelError(
        f"state {states[pair]}, action {keys[pair]!r}: a table's actions must be integers from 0. "
        "For other labels, use MDP.from_function"
    )


def _numbers(outcomes: list[Any]) -> Floats:
    """Shape (outcomes, 4). `struct` is the quickest conversion, and takes no text for a number."""
    return np.frombuffer(b"".join(starmap(_OUTCOME.pack, outcomes))).reshape(-1, 4)


def _malformed(lists: list[Any], locate: Locate) -> InvalidModelError:
    for pair, outcomes in enumerate(lists):
        try:
            len(outcomes)
            _numbers(list(outcomes))
        except (TypeError, ValueError, struct.error):
            return InvalidModelError(
                f"{locate(pair)}: expected a list of {OUTCOME_FORM}, not {outcomes!r:.200}"
            )
    return InvalidModelError(f"each outcome must be {OUTCOME_FORM}")


def _lengths(items: Sequence[Sized]) -> Ints:
    return np.frombuffer(struct.pack(f"{len(items)}i", *map(len, items)), np.int32)


def _joined(groups: Iterable[Iterable[Any]]) -> list[Any]:
    return reduce(iconcat, groups, [])

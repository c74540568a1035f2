"""Reads a Python list of (probability, next state, reward, terminated) for each pair."""

import struct
from collections.abc import Hashable, Iterable, Sequence, Sized
from functools import reduce
from itertools import starmap
from operator import iconcat
from typing import Any

import numpy as np

from dp_envs.model import validation
from dp_envs.model.readers.entries import Entries, Labelled, Repairs, read_entries
from dp_envs.model.table import Table
from dp_envs.model.validation import InvalidModelError, Locate
from dp_envs.support.arrays import Floats, Ints, offsets

Outcomes = Iterable[tuple[float, Hashable, float, bool] | tuple[float, Hashable, float]]

OUTCOME_FORM = "(probability, next_state, reward, terminated)"
NOT_NUMBERS = TypeError, ValueError, struct.error
_OUTCOME = struct.Struct("4d")


def completed(outcome: Any) -> tuple[Any, ...]:
    """An outcome's four parts. With no flag, the episode goes on."""
    parts = tuple(outcome)
    if len(parts) == 3 and not isinstance(parts[2], bool | np.bool_):
        return (*parts, False)
    if len(parts) != 4:
        raise ValueError(f"an outcome is {OUTCOME_FORM}")
    return parts


def read_by_label(
    pair_states: list[Hashable],
    pair_actions: list[Hashable],
    lists: list[list[tuple[Any, ...]]],
    states: Sequence[Hashable],
    actions: Sequence[Hashable],
    repairs: Repairs,
) -> Labelled:
    """Lists of `completed` outcomes, in which states and actions go by label."""

    def locate(pair: int) -> str:
        return f"state {pair_states[pair]!r}, action {pair_actions[pair]!r}"

    actions = actions or range(1)
    validation.check_size(len(states), len(actions))
    state_numbers, action_numbers = (
        {label: number for number, label in enumerate(labels)} for labels in (states, actions)
    )
    try:
        numbers = as_numbers(
            (p, state_numbers[to], reward, ends) for row in lists for p, to, reward, ends in row
        )
    except NOT_NUMBERS:
        pair = next(pair for pair, row in enumerate(lists) if not _holds_numbers(row))
        raise malformed(locate(pair), lists[pair]) from None
    table = read_numbers(
        np.array([state_numbers[label] for label in pair_states], np.int64),
        np.array([action_numbers[label] for label in pair_actions], np.int64),
        lengths_of(lists),
        numbers,
        (len(states), len(actions)),
        locate,
        repairs,
    )
    return Labelled(table, states, actions)


def read_numbers(
    states: Ints,
    actions: Ints,
    lengths: Ints,
    numbers: Floats,
    size: tuple[int, int],
    locate: Locate,
    repairs: Repairs,
) -> Table:
    """`numbers` holds `lengths` outcomes for each pair in turn. A pair with none is illegal."""
    legal = lengths.nonzero()[0]
    probabilities, next_states, rewards, flags = numbers.T.copy()
    terminated = flags != 0
    if (flags != terminated).any():
        entry = int((flags != terminated).argmax())
        place = validation.by_entry(locate, offsets(lengths))(entry)
        raise InvalidModelError(
            f"{place}: terminated must be True or False, not {flags[entry]:g}; "
            f"an outcome is {OUTCOME_FORM}"
        )
    if len(legal) < len(lengths):
        states, actions, lengths = states[legal], actions[legal], lengths[legal]
    entries = Entries(offsets(lengths), next_states, probabilities, None, rewards, terminated)
    return read_entries(states, actions, entries, size, lambda row: locate(legal[row]), repairs)


def as_numbers(outcomes: Iterable[Any]) -> Floats:
    """Shape (outcomes, 4). `struct` is the quickest conversion, and takes no text for a number."""
    return np.frombuffer(b"".join(starmap(_OUTCOME.pack, outcomes))).reshape(-1, 4)


def malformed(place: str, outcomes: object) -> InvalidModelError:
    advice = ". For matrices, use MDP.from_arrays" if isinstance(outcomes, np.ndarray) else ""
    return InvalidModelError(
        f"{place}: expected a list of {OUTCOME_FORM}, not {outcomes!r:.200}{advice}"
    )


def lengths_of(items: Sequence[Sized]) -> Ints:
    return np.frombuffer(struct.pack(f"{len(items)}i", *map(len, items)), np.int32)


def joined(groups: Iterable[Iterable[Any]]) -> list[Any]:
    return reduce(iconcat, groups, [])


def _holds_numbers(outcomes: list[tuple[Any, ...]]) -> bool:
    try:
        as_numbers((p, 0, reward, ends) for p, _, reward, ends in outcomes)
    except NOT_NUMBERS:
        return False
    return True

"""Reads Gymnasium's `P[state][action] = [(probability, next state, reward, terminated), ...]`."""

import ast
import json
import struct
from collections.abc import Hashable, Iterable, Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dp_envs.layouts.labels import in_order, is_integer
from dp_envs.model import validation
from dp_envs.model.readers import outcome_lists
from dp_envs.model.readers.entries import Labelled, Repairs
from dp_envs.model.readers.outcome_lists import NOT_NUMBERS, joined, lengths_of
from dp_envs.model.table import locate_pairs
from dp_envs.model.validation import InvalidModelError

NestedTable = Mapping[Any, object] | Sequence[object] | NDArray[Any]

_LISTS = (list, tuple, np.ndarray)
_LONGEST_LITERAL = 1000


def read_nested(table: NestedTable, repairs: Repairs, actions: range | None = None) -> Labelled:
    """`actions` are those that the table's environment takes, where they are known."""
    if not isinstance(table, (Mapping, *_LISTS)):
        raise InvalidModelError(f"a table is a dict or a list, not {type(table).__name__}")
    if isinstance(table, np.ndarray) and table.dtype != object and table.ndim != 4:
        raise InvalidModelError(
            f"an array of shape {table.shape} is no table of outcomes. "
            "For transition matrices, use MDP.from_arrays(transitions, rewards)"
        )
    if actions and actions.start:
        return _read_labelled(table, repairs, actions)
    return _read_numbered(table, repairs) or _read_labelled(table, repairs, None)


def _read_numbered(table: NestedTable, repairs: Repairs) -> Labelled | None:
    """Gymnasium's own form, with no Python loop over the outcomes. None for any other."""
    if isinstance(table, Mapping) and not all(map(table.__contains__, range(len(table)))):
        return None
    choices = [
        entry if type(entry) is dict else _by_action(state, entry)
        for state, entry in enumerate(map(table.__getitem__, range(len(table))))
    ]
    keys, lists = joined(choices), joined(map(dict.values, choices))
    try:
        actions = np.frombuffer(struct.pack(f"{len(keys)}I", *keys), np.uint32).astype(np.int64)
        lengths, numbers = lengths_of(lists), outcome_lists.as_numbers(joined(lists))
    except NOT_NUMBERS:
        return None
    states = np.arange(len(choices)).repeat(lengths_of(choices))
    size = len(choices), int(actions.max(initial=0)) + 1
    validation.check_size(*size)
    locate = locate_pairs(states, actions)
    return Labelled.by_number(
        outcome_lists.read_numbers(states, actions, lengths, numbers, size, locate, repairs)
    )


def _read_labelled(table: NestedTable, repairs: Repairs, own_actions: range | None) -> Labelled:
    given = _by_state(table)
    state_of = _before_json(given)
    action_of = _before_json(dict.fromkeys(joined(given.values())))
    known = dict.fromkeys(state_of.values())
    endings: dict[Hashable, None] = {}
    pair_states, pair_actions, lists = [], [], []
    for key, choices in given.items():
        for action, outcomes in choices.items():
            place = f"state {key!r}, action {action!r}"
            try:
                listed = [
                    (p, _state_meant_by(_hashable(to), state_of), reward, ends)
                    for p, to, reward, ends in map(outcome_lists.completed, outcomes)
                ]
            except NOT_NUMBERS:
                raise outcome_lists.malformed(place, outcomes) from None
            for chance, label, _, ends in listed:
                if label not in known:
                    if not ends and chance != 0:
                        raise InvalidModelError(
                            f"{place}: next state {label!r} is out of range: the table has no such "
                            "state. If the episode ends there, give it an entry with no actions"
                        )
                    endings[label] = None
            pair_states.append(state_of[key])
            pair_actions.append(action_of[action])
            lists.append(listed)
    actions = in_order(action_of.values())
    if own_actions and all(action in own_actions for action in actions):
        actions = own_actions
    elif actions and all(is_integer(action) and action >= 0 for action in action_of.values()):
        actions = range(max(action_of.values()) + 1)
    states = in_order(known | endings)
    return outcome_lists.read_by_label(pair_states, pair_actions, lists, states, actions, repairs)


def _by_state(table: NestedTable) -> dict[Any, dict[Any, Any]]:
    if not isinstance(table, Mapping):
        table = dict(enumerate(table))
    if not _is_keyed_by_pair(table):
        return {state: _by_action(state, entry) for state, entry in table.items()}
    nested: dict[Any, dict[Any, Any]] = {}
    for (state, action), outcomes in table.items():
        nested.setdefault(state, {})[action] = outcomes
    return nested


def _is_keyed_by_pair(table: Mapping[Any, Any]) -> bool:
    """Whether it is `P[state, action]`, whose entries begin with an outcome and not a list."""
    firsts = [entry[0] for entry in table.values() if isinstance(entry, _LISTS) and len(entry)]
    return (
        bool(firsts)
        and all(isinstance(key, tuple) and len(key) == 2 for key in table)
        and all(
            isinstance(each, _LISTS) and len(each) and isinstance(each[0], Real) for each in firsts
        )
    )


def _by_action(state: Hashable, entry: object) -> dict[Any, Any]:
    if entry is None or isinstance(entry, Mapping):
        return dict(entry or {})
    if isinstance(entry, _LISTS):
        return dict(enumerate(entry))
    raise InvalidModelError(f"state {state!r}: expected a dict or a list of actions, not {entry!r}")


def _before_json(keys: Iterable[Any]) -> dict[Any, Any]:
    """The label of each key. JSON has only text for keys, so "7" was 7 and "(0, 1)" a tuple."""
    labels = {key: _literal(key) if isinstance(key, str) else key for key in keys}
    return labels if len(set(labels.values())) == len(labels) else {key: key for key in labels}


def _state_meant_by(label: Hashable, state_of: dict[Any, Any]) -> Hashable:
    """JSON leaves 0.5 or True as it is in an outcome, and makes it text in a key."""
    if label in state_of or not isinstance(label, float | bool):
        return state_of.get(label, label)
    return state_of.get(json.dumps(label), label)


def _literal(text: str) -> Hashable:
    if (not text[-1:].isdigit() and not text.startswith("(")) or len(text) > _LONGEST_LITERAL:
        return text
    try:
        value = _hashable(ast.literal_eval(text)) if text.startswith("(") else int(text)
        hash(value)
    except (SyntaxError, TypeError, ValueError):
        return text
    return value if str(value) == text else text


def _hashable(label: Any) -> Hashable:
    """JSON turns a tuple into a list."""
    return tuple(map(_hashable, label)) if isinstance(label, list | np.ndarray) else label

"""Explores the states that a function of (state, action) can reach."""

from collections import deque
from collections.abc import Callable, Hashable, Iterable, Mapping
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from dp_envs.model import validation
from dp_envs.model.readers.nested import OUTCOME_FORM, read_outcome_lists
from dp_envs.model.table import Table
from dp_envs.model.validation import InvalidModelError
from dp_envs.support import parameters
from dp_envs.support.arrays import Floats

OutcomeFunction = Callable[[Any, Any], Iterable[tuple[float, Hashable, float, bool]]]
Actions = Iterable[Hashable] | Callable[[Any], Iterable[Hashable]]

_TRANSITIONS_PER_ALLOWED_STATE = 10


class Explored(NamedTuple):
    table: Table
    states: tuple[Hashable, ...]
    actions: tuple[Hashable, ...]
    start: Floats


class _Numbering(dict[Hashable, int]):
    """Numbers labels in the order in which they are first asked for."""

    def __missing__(self, label: Hashable) -> int:
        self[label] = number = len(self)
        return number


def explore(
    outcomes: OutcomeFunction, starts: Iterable[Hashable], actions: Actions, max_states: int
) -> Explored:
    max_states = parameters.integer("max_states", max_states, 1)
    if isinstance(starts, str) or not isinstance(starts, Iterable):
        raise InvalidModelError(f"starts must be a collection of states, as in [{starts!r}]")
    state_numbers, action_numbers = _Numbering(), _Numbering()
    try:
        waiting = deque(dict.fromkeys(islice(starts, max_states + 1)))
    except TypeError as error:
        raise InvalidModelError(f"starts must hold hashable states: {error}") from None
    if not waiting:
        raise InvalidModelError("starts must hold at least one state")
    reached = {state_numbers[label] for label in waiting}
    weights = [starts[s] if isinstance(starts, Mapping) else 1 / len(waiting) for s in waiting]
    offered = [] if callable(actions) else _listed_actions(actions, max_states, waiting[0])

    pair_states, pair_actions, lists = [], [], []
    allowance = max(max_states, 1_000_000) * _TRANSITIONS_PER_ALLOWED_STATE
    while waiting:
        state = waiting.popleft()
        if callable(actions):
            offered = _listed_actions(actions(state), max_states, state)
        for action in offered:
            listed, returned = [], outcomes(state, action)
            if not isinstance(returned, Iterable):
                raise _malformed(state, action, returned)
            for outcome in islice(returned, allowance):
                try:
                    probability, label, reward, terminated = outcome
                    if probability == 0:
                        continue
                    next_state = state_numbers[label]
                except (TypeError, ValueError):
                    raise _malformed(state, action, outcome) from None
                listed.append((probability, next_state, reward, terminated))
                if not terminated and next_state not in reached:
                    reached.add(next_state)
                    waiting.append(label)
                if len(state_numbers) > max_states:
                    break
            allowance -= len(listed) or 1
            if len(state_numbers) > max_states or allowance <= 0:
                raise InvalidModelError(
                    f"the model is too large: exploring passed the limit of max_states="
                    f"{max_states:,}, or {_TRANSITIONS_PER_ALLOWED_STATE} transitions for each, "
                    f"near state {state!r:.60}. If the states are finite, raise max_states"
                )
            pair_states.append(state_numbers[state])
            pair_actions.append(action_numbers[action])
            lists.append(listed)

    states, action_labels = tuple(state_numbers), tuple(action_numbers) or (None,)
    validation.check_size(len(states), len(action_labels))
    table = read_outcome_lists(
        lists,
        np.array(pair_states, np.int64),
        np.array(pair_actions, np.int64),
        len(states),
        len(action_labels),
        lambda i: f"state {states[pair_states[i]]!r}, action {action_labels[pair_actions[i]]!r}",
    )
    start = np.zeros(len(states))
    start[: len(weights)] = validation.as_floats("the probabilities of starts", weights)
    return Explored(table, states, action_labels, start)


def _listed_actions(actions: Any, most: int, state: Hashable) -> list[Hashable]:
    try:
        listed = list(dict.fromkeys(islice(actions, most + 1)))
        if len(listed) <= most and not isinstance(actions, str):
            return listed
    except TypeError:
        pass
    raise InvalidModelError(
        f"state {state!r:.60}: actions must be a finite collection of hashable labels, "
        f"such as range(2) or ['stay', 'go'], not {actions!r:.60}"
    )


def _malformed(state: Hashable, action: Hashable, found: object) -> InvalidModelError:
    return InvalidModelError(
        f"state {state!r}, action {action!r}: expected a list of {OUTCOME_FORM} "
        f"with hashable next states, and found {found!r:.200}"
    )

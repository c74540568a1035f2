"""Carries a policy over to a model that numbers the same states and actions differently."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np

from dp_envs import MDP
from dp_envs.interop.interface import Interface
from dp_envs.support.arrays import Flags, Ints, offsets, run_numbers, take_runs
from dp_planners.operators.timetable import Timetable


def is_numbered_alike(source: MDP, target: MDP) -> bool:
    """Whether a plan for one may be read by number for the other."""
    own, other = source.interface, target.interface
    if own is None or own is other:
        return True
    if other is None:
        return not own.shows_integers
    labels = (source.state_labels, target.state_labels), (own.actions, other.actions)
    return all(first == second for first, second in labels)


def matched(table: Any, source: MDP, target: MDP) -> Any:
    """A `played_table` of `source`, for the states of `target` that are observed alike."""
    own, other = _interface(source), _interface(target)
    states = np.array([(own.states_showing(key) or [-1])[0] for key in other.observations])
    actions = _action_numbers(own, other)
    used = np.zeros((target.n_states, target.n_actions + 1), bool)  # The last stands for -1.
    first_legal = target.action_mask.argmax(axis=1)
    if isinstance(table, Timetable):
        starts, entries = take_runs(offsets(np.bincount(table.states)), np.maximum(states, 0))
        owners = run_numbers(starts)
        choices = np.where(states[owners] < 0, -1, actions[table.choices[entries]])
        used[owners, choices] = True
        choices = np.where(choices < 0, first_legal[owners], choices)
        table = Timetable(len(table), table.steps_left[entries], owners, choices)
    elif table.dtype.kind == "f":
        chances = table[..., states, :] @ np.eye(used.shape[1])[actions]
        chances[..., states < 0, :] = np.eye(used.shape[1])[-1]
        used = chances.reshape(-1, *used.shape).any(axis=0)
        chances[..., np.arange(len(states)), first_legal] += chances[..., -1]
        table = chances[..., :-1]
    else:
        choices = np.where(states < 0, -1, actions[table[..., states]])
        used[np.arange(len(states)), choices] = True
        table = np.where(choices < 0, first_legal, choices)
    _refuse_gaps(target, used, other.observations)
    return table


def from_labels(policy: Mapping[Any, Any], mdp: MDP) -> Ints:
    """The actions of a dict that goes by label. It may leave out states that are never reached."""
    interface = _interface(mdp)
    actions = np.array(
        [
            interface.number_of(policy[key]) if key in policy else -1
            for key in interface.observations
        ]
    )
    used = actions[:, None] == np.append(np.arange(mdp.n_actions), -1)
    _refuse_gaps(mdp, used, interface.observations)
    return np.where(actions < 0, mdp.action_mask.argmax(axis=1), actions)


def _interface(mdp: MDP) -> Interface:
    return mdp.interface or Interface(range(mdp.n_states), range(mdp.n_actions))


def _action_numbers(own: Interface, other: Interface) -> Ints:
    """-1 for an action that the other lacks. Words stand for numbers in their order."""
    numbers = {action: number for number, action in enumerate(other.actions)}
    if own.takes_integers != other.takes_integers and len(own.actions) == len(numbers):
        return np.arange(len(numbers))
    return np.array([numbers.get(action, -1) for action in own.actions])


def _refuse_gaps(mdp: MDP, used: Flags, observations: Sequence[Hashable]) -> None:
    """The policy must have an action wherever it can get to, unless nothing is left to earn."""
    if not used[:, -1].any():
        return
    waiting = np.flatnonzero(mdp.start).tolist()
    reached = set(waiting)
    while waiting:
        state = waiting.pop()
        if used[state, -1] and not mdp.table.is_over(state):
            raise ValueError(
                f"the policy has no action for the observation {observations[state]!r:.80}, "
                "which an episode can reach"
            )
        for action in np.flatnonzero(used[state, :-1]).tolist():
            ahead = {to for _, to, _, ends in mdp.P[state][action] if not ends}
            waiting += ahead - reached
            reached |= ahead

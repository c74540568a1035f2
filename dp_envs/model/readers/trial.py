"""Plays an environment whose `step` may not follow its table, and refuses it if it does not."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from dp_envs.interop.environment import keeps_state_in_s, layers, name_of
from dp_envs.interop.interface import Interface
from dp_envs.interop.simulator import Simulator
from dp_envs.interop.states import StateReader
from dp_envs.model.departures import Played, Sample, find_departures
from dp_envs.model.table import Table
from dp_envs.model.validation import InvalidModelError

_STEPS = 10_000
_MOST_PAIRS_PLACED = 30_000
_LONGEST_EPISODE = 1100
_RESETS = 1000


def check_step(
    owner: Any, table: Table, interface: Interface | None, *, may_truncate: bool = False
) -> None:
    """Try every pair where the state can be set, and whole episodes, in which history shows."""
    with _tried(owner, table, interface) as trial:
        trial.play_every_pair()
        trial.play_episodes()
    if found := find_departures(table, trial.played, None, []):
        fault = str(found[0])
    elif trial.truncates and not may_truncate:
        fault = "step truncates episodes by itself, which is the job of a TimeLimit wrapper"
    else:
        return
    raise InvalidModelError(
        f"the step of {name_of(owner)} does not follow its table: {fault}. Change the table to "
        "match, or describe the rules with MDP.from_function. If it is deterministic, wrap it in "
        "Tabulated. If you mean the table alone, pass that"
    )


def starts_as_declared(
    owner: Any, table: Table, interface: Interface | None, start: ArrayLike
) -> bool:
    with _tried(owner, table, interface) as trial:
        starts = [trial.reset() for _ in range(_RESETS)]
    return not find_departures(table, {}, start, starts)


@contextmanager
def _tried(owner: Any, table: Table, interface: Interface | None) -> Iterator["_Trial"]:
    try:
        with Simulator(list(layers(owner))).borrowed() as env:
            yield _Trial(env, table, interface)
    except Exception as error:  # It is other people's code.
        raise InvalidModelError(
            f"{name_of(owner)} was played to see if it follows its table, and raised "
            f"{type(error).__name__}: {error}. To solve the table alone, pass it to MDP.from_table "
            "or MDP.from_arrays"
        ) from error


class _Trial:
    def __init__(self, env: Any, table: Table, interface: Interface | None) -> None:
        self._env, self._table, self._interface = env, table, interface
        self._state_of = StateReader(env, interface)
        self._rng = np.random.default_rng(0)
        self._choices: dict[int, tuple[list[int], list[int]]] = {}
        self._is_over = cache(table.is_over)
        self.played: Played = defaultdict(list)
        self.truncates = False
        env.reset(seed=0)

    def reset(self) -> int:
        return self._state_of.number(self._env.reset()[0])

    def play_every_pair(self) -> None:
        table, interface = self._table, self._interface
        if not keeps_state_in_s(self._env) or (interface and interface.renumbers):
            return
        for pair in self._rng.permutation(len(table.actions))[:_MOST_PAIRS_PLACED].tolist():
            state = table.states.item(pair)
            if not self._is_over(state):
                self.reset()
                self._env.s = interface.observations[state] if interface else state
                self._step(state, table.actions.item(pair))

    def play_episodes(self) -> None:
        """Every other episode takes the safest actions, so as to last."""
        state, episode, steps_left = 0, 0, 0
        for draw in self._rng.random(_STEPS).tolist():
            if not steps_left:
                state, episode, steps_left = self.reset(), episode + 1, _LONGEST_EPISODE
            if not 0 <= state < self._table.n_states:
                steps_left = 0
                continue
            actions = self._actions_in(state)[episode % 2]
            state, goes_on = self._step(state, actions[int(draw * len(actions))])
            steps_left = steps_left - 1 if goes_on else 0

    def _step(self, state: int, action: int) -> tuple[int, bool]:
        taken = self._interface.actions[action] if self._interface else action
        observation, reward, terminated, truncated, _ = self._env.step(taken)
        after, flag = self._state_of.number(observation), bool(terminated)
        if 0 <= after < self._table.n_states and self._is_over(after):
            # Nothing more can be earned, whether or not the table calls that an ending.
            flag = next((each[3] for each in self._listed(state, action) if each[1] == after), flag)
        self.played[state, action].append(Sample(after, flag, float(reward)))
        self.truncates |= bool(truncated) and not terminated
        return after, not (terminated or truncated or flag)

    def _listed(self, state: int, action: int) -> list[tuple[float, int, float, bool]]:
        return self._table.rows.outcomes(self._table.row_numbers.item(state, action))

    def _actions_in(self, state: int) -> tuple[list[int], list[int]]:
        """The legal actions, and those of them that are least likely to end the episode."""
        if state not in self._choices:
            legal = np.flatnonzero(self._table.mask[state]).tolist()
            risks = [sum(p for p, *_, ends in self._listed(state, each) if ends) for each in legal]
            safest = [each for each, risk in zip(legal, risks, strict=True) if risk == min(risks)]
            self._choices[state] = legal, safest
        return self._choices[state]

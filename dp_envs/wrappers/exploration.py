"""Finds every state of a deterministic simulator, and checks that nothing else decides a step."""

import hashlib
import math
from collections import deque
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any, NamedTuple, TypeVar

import gymnasium as gym
import numpy as np

from dp_envs.interop import minigrid, toy_text
from dp_envs.interop.environment import Env, is_harmless, layers, name_of, time_limit
from dp_envs.interop.interface import observation_key
from dp_envs.interop.simulator import Simulator
from dp_envs.support import memory
from dp_envs.support.errors import InvalidModelError

Key = Callable[[Any], object]
Answer = TypeVar("Answer")

_STATES_BETWEEN_CHECKS = 256
_STEPS_WITH_NO_NEWS = 1000
# Every second copy of a state is checked one step deep, and the first of them deeper.
_TWINS_FOLLOWED = 3000
_STEPS_WALKED = 2000
_LONGEST_WALK = 10_000
_OBSERVATIONS_COMPARED = 100
_BYTES_PER_STEP = 200


class Step(NamedTuple):
    next_state: int
    reward: float
    """On an episode's first step."""
    fall: float
    """How much less it pays for each step already taken."""
    terminated: bool
    truncated: bool

    def matches(self, reward: float, terminated: bool, clock: int) -> bool:
        expected = self.reward - self.fall * clock
        is_paid = math.isclose(
            reward, expected, rel_tol=1e-9, abs_tol=1e-9 * abs(self.fall * clock)
        )
        return is_paid and bool(terminated) == self.terminated


class _Copy(NamedTuple):
    """A simulator that is waiting to be stepped."""

    state: int
    snapshot: bytes
    depth: int


class Exploration:
    """Searches breadth first from the reset, which is state 0. The environment is left as it was.

    Attributes:
        steps: For each state from which an episode goes on, what each action does.
        limit: The step at which an episode is cut off, by a wrapper or by the simulator itself.
    """

    def __init__(
        self, env: Env, seed: int, actions: Sequence[int], key: Key | None, max_states: int
    ) -> None:
        self._name, self._seed, self._actions, self._key = name_of(env), seed, actions, key
        self._max_states, self._bare = max_states, env.unwrapped
        self.steps: dict[int, list[Step]] = {}
        self._arrivals: list[tuple[bytes, int]] = []
        self._whole = Simulator([layer for layer in layers(env) if not is_harmless(layer)])
        with self._whole.borrowed() as top:
            self.first_observation = observation_key(top.reset(seed=seed)[0])
            kind = minigrid.MinigridSimulator if minigrid.is_minigrid(self._bare) else Simulator
            self.simulator = simulator = kind(self._whole.layers)
            if simulator.uncopied:
                self._refuse(f"its attribute {simulator.uncopied[0]} cannot be copied")
            self.limit = min(filter(None, (time_limit(env), simulator.clock_limit)), default=None)
            self._numbers: dict[Hashable, int] = {}
            self._shown: list[Hashable] = []
            with simulator.unobserved():
                self._search()
            self._walk(top)
            del self._numbers, self._shown

    @property
    def n_states(self) -> int:
        return len(self._arrivals)

    def in_each(self, states: Iterable[int], ask: Callable[[Any], Answer]) -> list[Answer]:
        """Replay the step into each state, and `ask` about the observation while it is there."""
        answers = []
        with self._whole.borrowed() as top:
            for state in states:
                if state:
                    snapshot, action = self._arrivals[state]
                    self.simulator.restore(snapshot)
                answers.append(ask((top.step(action) if state else top.reset(seed=self._seed))[0]))
        return answers

    def _search(self) -> None:
        simulator = self.simulator
        self._before = simulator.randomness()
        self._copies: dict[Hashable, int] = {}
        self._news: set[Hashable] = set()
        self._last_news = 0
        waiting = deque([_Copy(0, simulator.snapshot(), 0)])
        self._arrive(waiting[0].snapshot, self.first_observation, (b"", 0), 0)
        queued = {0 if self._key is None else _digest(waiting[0].snapshot)}
        count = twins = 0
        while waiting:
            copy, count = waiting.popleft(), count + 1
            is_twin = copy.state in self.steps
            found = [self._try(copy, action, is_twin) for action in self._actions]
            steps = [step for step, _ in found]
            if is_twin:
                self._compare(steps, self.steps[copy.state])
                twins += 1
            else:
                self.steps[copy.state] = steps
            for step, snapshot in found if not is_twin or twins <= _TWINS_FOLLOWED else ():
                # With a key, a second copy of a known state is stepped too, to see if they agree.
                mark = step.next_state if self._key is None else _digest(snapshot)
                goes_on = not (step.terminated or step.truncated or copy.depth + 1 == self.limit)
                if goes_on and step.next_state >= 0 and mark not in queued:
                    queued.add(mark)
                    waiting.append(_Copy(step.next_state, snapshot, copy.depth + 1))
            if count % _STATES_BETWEEN_CHECKS == 1:
                self._check_no_draws()
                each = len(copy.snapshot) + _BYTES_PER_STEP * len(self._actions)
                memory.require(each * self.n_states, f"tabulating {self._name}")
        self._check_no_draws()
        del self._copies, self._news

    def _try(self, copy: _Copy, action: int, is_twin: bool) -> tuple[Step, bytes]:
        simulator = self.simulator
        simulator.restore(copy.snapshot)
        observation, reward, terminated, truncated, _ = simulator.layers[0].step(action)
        snapshot, shown = simulator.snapshot(), self._as_shown(observation)
        if is_twin:
            state = self._numbers.get(self._identity(shown), -1)
        else:
            state = self._arrive(snapshot, shown, (copy.snapshot, action), copy.depth + 1)
        fall = 0.0
        if terminated and (last := (simulator.clock_limit or 1) - 1):
            fall = (float(reward) - self._reward_at(last, copy, action)) / last
            step = Step(state, float(reward), fall, True, False)
            if not step.matches(self._reward_at(last // 3, copy, action), True, last // 3):
                self._refuse("a reward follows its clock, and not in a straight line")
        return Step(state, float(reward), fall, bool(terminated), bool(truncated)), snapshot

    def _reward_at(self, clock: int, copy: _Copy, action: int) -> float:
        self.simulator.restore(copy.snapshot)
        self.simulator.set_clock(clock)
        return float(self.simulator.layers[0].step(action)[1])

    def _as_shown(self, observation: object) -> Hashable:
        return None if self.simulator.skips_observations else observation_key(observation)

    def _identity(self, shown: Hashable) -> Hashable:
        if self._key is None:
            return self.simulator.fingerprint(), shown
        try:
            return observation_key(self._key(self._bare))
        except (AttributeError, TypeError) as error:
            raise InvalidModelError(
                f"key is called with env.unwrapped, and raised: {error}"
            ) from error

    def _arrive(self, snapshot: bytes, shown: Hashable, by: tuple[bytes, int], depth: int) -> int:
        """The number of the state that the simulator is in."""
        shown = None if self.simulator.skips_observations else shown
        if (state := self._copies.get(copy := (_digest(snapshot), shown))) is not None:
            return state
        state = self._copies[copy] = self._numbers.setdefault(self._identity(shown), self.n_states)
        if state < self.n_states:
            if shown != self._shown[state]:
                self._refuse_merging(
                    f"one is observed as {shown!r:.60}", f"{self._shown[state]!r:.60}"
                )
            return state
        self._arrivals.append(by)
        self._shown.append(shown)
        if shown not in self._news:
            self._news.add(shown)
            self._last_news = depth
        is_endless = not (self.limit or self._key) and depth > self._last_news + _STEPS_WITH_NO_NEWS
        if self.n_states > self._max_states or is_endless:
            self._refuse(
                f"it has over {self.n_states - 1:,} states, and there may be no end to them. If an "
                "attribute only counts or logs, pass a key= that leaves it out; else raise "
                "max_states, or add a TimeLimit"
            )
        return state

    def _compare(self, steps: list[Step], known: list[Step]) -> None:
        for action, step, other in zip(self._actions, steps, known, strict=True):
            goes_elsewhere = step.next_state != other.next_state and not step.terminated
            if step[1:4] != other[1:4]:
                pays = (
                    f"{each.reward:g} with terminated={each.terminated}" for each in (step, other)
                )
                self._refuse_merging(f"action {action} in one pays {next(pays)}", next(pays))
            if goes_elsewhere and not (step.truncated or other.truncated):
                self._refuse_merging(f"under action {action}, one gets a certain key", "another")

    def _walk(self, top: Any) -> None:
        """Play whole episodes with no copying. That shows a limit of its own, and deeper state."""
        rng, cut_at, lasted, walked = np.random.default_rng(0), set(), 0, 0
        seen: dict[Hashable, int] = {}
        for episode in range(_STEPS_WALKED):
            if walked > _STEPS_WALKED and episode > 3:
                break
            if observation_key(top.reset(seed=self._seed)[0]) != self.first_observation:
                self._refuse("reset gives different starts for one seed")
            state = 0
            for clock in range(min(self.limit or _LONGEST_WALK, _LONGEST_WALK)):
                steps = self.steps[state]
                # Every other episode avoids ending, so as to last.
                safe = [n for n, step in enumerate(steps) if episode % 2 or not step.terminated]
                choice = safe[rng.integers(len(safe))] if safe else 0
                step, walked = steps[choice], walked + 1
                observation, reward, terminated, truncated, _ = top.step(self._actions[choice])
                if not step.matches(float(reward), terminated, clock):
                    self._refuse_hidden(
                        f"step {clock + 1} of an episode paid {float(reward):g}, "
                        f"with terminated={terminated}, which the same state did not before"
                    )
                state = step.next_state
                if terminated or (truncated and step.truncated):
                    break
                if len(seen) < _OBSERVATIONS_COMPARED or clock % _OBSERVATIONS_COMPARED == 0:
                    seen[state, observation_key(observation)] = state
                if truncated:
                    cut_at.add(clock + 1)
                    break
                lasted = max(lasted, clock + 1)
                if step.truncated or state not in self.steps:
                    break
        if cut_at and (len(cut_at) > 1 or lasted >= min(cut_at)):
            self._refuse_hidden("it truncates episodes after different numbers of steps")
        self.limit = min(cut_at, default=self.limit)
        if list(seen) != list(
            zip(seen.values(), self.in_each(seen.values(), observation_key), strict=True)
        ):
            self._refuse_hidden(
                "it showed an observation that does not follow from the steps before"
            )

    def _check_no_draws(self) -> None:
        if self.simulator.randomness() != self._before and not self._draws_in_vain():
            self._refuse(
                "its step draws random numbers, and only a deterministic simulator can be "
                "tabulated. Describe its rules with MDP.from_function"
            )

    def _draws_in_vain(self) -> bool:
        """Whether it draws each outcome from a list of one, and no wrapper has a say in it."""
        relabelling = gym.RewardWrapper, gym.ObservationWrapper
        wrappers = self._whole.layers[:-1]
        return all(isinstance(w, relabelling) for w in wrappers) and toy_text.is_certain(self._bare)

    def _refuse_merging(self, one: str, other: str) -> None:
        self._check_no_draws()
        self._refuse(
            f"the key merges states that behave differently: {one}, and the other {other}. Add "
            "what is missing to the key, or leave key out to use the whole state"
        )

    def _refuse_hidden(self, what: str) -> None:
        remedy = "the key leaves out" if self._key else "is random, or lies outside its attributes"
        self._refuse(f"{what}. It has hidden state, which {remedy}")

    def _refuse(self, reason: str) -> None:
        raise InvalidModelError(f"{self._name} cannot be tabulated: {reason}")


def _digest(snapshot: bytes) -> bytes:
    return hashlib.blake2b(snapshot, digest_size=16).digest()

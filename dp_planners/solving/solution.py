"""The result of planning, and of every step on the way."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from dp_envs import MDP
from dp_envs.support import parameters
from dp_envs.support.arrays import Array, Flags, Floats, Ints


class Details(ABC):
    """Works out a solution's arrays on demand. The last axis of each is the states or the pairs."""

    deterministic: bool = True
    gain: float | None = None
    horizon: int | None = None

    @abstractmethod
    def values(self) -> Floats: ...

    @abstractmethod
    def q_values(self) -> Floats: ...

    @abstractmethod
    def chosen_pairs(self) -> Ints: ...

    @abstractmethod
    def greedy(self) -> Flags: ...

    @abstractmethod
    def optimal(self) -> Flags: ...

    @abstractmethod
    def weights(self) -> Floats:
        """Each pair's probability. Asked for only if the policy is not `deterministic`."""


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Solution:
    """Values and a policy. No value is further from the true one than `error_bound`.

    With a horizon, every array gains a first axis: the time step. With `criterion="average"`,
    `values` is the bias and the bound is on `gain`.
    """

    mdp: MDP
    gamma: float
    error_bound: float
    converged: bool
    """Whether the bound is within `tol`. An agent that follows `policy` then earns `values`."""
    largest_change: float
    iterations: int
    sweeps: int
    method: str
    """What the planner did, in words."""
    evaluated: bool
    """Whether `values` are those of a given policy, and not the best."""
    _details: Details
    _repr_png_: ClassVar[Callable[["Solution"], bytes]]
    """Jupyter's picture. The package supplies it, from the viewer."""

    @property
    def gain(self) -> float | None:
        return self._details.gain

    @property
    def horizon(self) -> int | None:
        return self._details.horizon

    @property
    def deterministic(self) -> bool:
        """Whether `policy` says all that `action_probabilities` does."""
        return self._details.deterministic

    @cached_property
    def values(self) -> Floats:
        """Shape (S,)."""
        return self._details.values()

    @cached_property
    def q_values(self) -> Floats:
        """Shape (S, A), with -inf where the action is illegal."""
        return self._by_action(self._details.q_values(), -np.inf)

    @cached_property
    def policy(self) -> Ints:
        """Shape (S,): the action to take. For an evaluated policy, its likeliest action."""
        return self.mdp.table.actions[self._details.chosen_pairs()].astype(np.int64)

    @cached_property
    def optimal_actions(self) -> Flags:
        """Shape (S, A): every action that the bound cannot rule out."""
        return self._by_action(self._details.optimal(), False)

    @cached_property
    def greedy_actions(self) -> Flags:
        """Shape (S, A): the actions that tie for best at the present values."""
        return self._by_action(self._details.greedy(), False)

    @cached_property
    def action_probabilities(self) -> Floats:
        """Shape (S, A)."""
        if self.deterministic:
            return (self.policy[..., None] == np.arange(self.mdp.n_actions)).astype(float)
        return self._by_action(self._details.weights(), 0.0)

    def at_start(self, array: Array) -> Array:
        """One of this solution's arrays, without the time axis that a horizon adds."""
        return array if self.horizon is None else array[0]

    def plan(self, observation: Any, t: int | None = None) -> int:
        """The action for a state, and with a horizon, for time step `t`."""
        return int(self.policy[self._place(observation, t)])

    __call__ = plan

    def value_of(self, label: Hashable, t: int | None = None) -> float:
        """The value of the state with this label."""
        return float(self.values[self._place(self.mdp.state_index(label), t)])

    def action_of(self, label: Hashable, t: int | None = None) -> Hashable:
        """The label of the action for the state with this label."""
        return self.mdp.action_labels[self.plan(self.mdp.state_index(label), t)]

    def predict(
        self,
        observation: ArrayLike,
        state: tuple[NDArray[Any], ...] | None = None,
        episode_start: ArrayLike | None = None,
        deterministic: bool = False,
    ) -> tuple[NDArray[Any], tuple[NDArray[Any], ...] | None]:
        """Stable-Baselines3's interface. With a horizon, `state` carries the time step."""
        states = np.asarray(observation)
        if states.dtype.kind not in "iu" or ((states < 0) | (states >= self.mdp.n_states)).any():
            raise ValueError(
                f"observations must be states from 0 to {self.mdp.n_states - 1}, "
                f"not {observation!r:.80}"
            )
        place: tuple[Any, ...] = (states,)
        if self.horizon is not None:
            t = np.zeros(states.shape, int) if state is None else state[0]
            if episode_start is not None:
                t = np.where(np.reshape(episode_start, states.shape), 0, t)
            if (t >= self.horizon).any():
                raise ValueError(f"the episode has outlasted the plan's horizon of {self.horizon}")
            place, state = (t, states), (np.asarray(t + 1),)
        if deterministic or self.deterministic:
            return np.asarray(self.policy[place]), state
        draws = np.random.default_rng().multinomial(1, self.action_probabilities[place])
        return np.asarray(draws.argmax(axis=-1)), state

    def _place(self, state: Any, t: int | None) -> tuple[int, ...]:
        state = parameters.integer("the observation", state, 0, self.mdp.n_states - 1)
        if self.horizon is None:
            return (state,)
        return parameters.integer("t, the time step,", t, 0, self.horizon - 1), state

    def _by_action(self, by_pair: NDArray[Any], illegal: Any) -> NDArray[Any]:
        mask = self.mdp.action_mask
        table = np.full(by_pair.shape[:-1] + mask.shape, illegal)
        table[..., mask] = by_pair
        return table

    def __repr__(self) -> str:
        criterion = f"gamma={self.gamma:.15g}" if self.gain is None else f"gain={self.gain:.6g}"
        if self.horizon is not None:
            criterion += f", horizon={self.horizon}"
        return (
            f"Solution({self.mdp.n_states:,} states, {criterion}, converged={self.converged}, "
            f"error_bound={self.error_bound:.2g}, iterations={self.iterations}, "
            f"sweeps={self.sweeps}, method={self.method!r})"
        )

"""Potential-based reward shaping: each step also pays gamma * potential(s') - potential(s).

The extra rewards of an episode telescope to -potential(start), whatever the agent does, so the
best policy stays the same.
"""

from typing import Any, Protocol, cast

import gymnasium as gym
import numpy as np
from numpy.typing import ArrayLike

from dp_envs.interop.environment import Env
from dp_envs.interop.states import StateReader
from dp_envs.layouts.moment import Info
from dp_envs.model import validation
from dp_envs.model.readers.by_state import ByState, read_by_state
from dp_envs.support import parameters


class HasValues(Protocol):
    """A plan, such as a `Solution`."""

    @property
    def values(self) -> ArrayLike: ...


class PotentialShaping(gym.Wrapper[Any, Any, Any, Any], gym.utils.RecordConstructorArgs):
    """Adds the shaping reward, and reports it as `info["shaping"]`.

    Args:
        env: An environment with numbered states, which observation wrappers may hide.
        potential: An (S,) array, a function of the state, or a `Solution`, for its values.
        gamma: The learner's discount. By default the environment's own, else 1.
        keep_at_truncation: The potential is 0 once an episode ends, by the time limit too. A
            learner that bootstraps from the last state of a truncated episode treats it as
            going on, and needs True.
    """

    keeps_the_problem = True

    def __init__(
        self,
        env: Env,
        potential: ByState | HasValues,
        *,
        gamma: float | None = None,
        keep_at_truncation: bool = False,
    ) -> None:
        super().__init__(env)
        self._state_of = StateReader(env)
        n_states = self._state_of.count("PotentialShaping")
        values = getattr(potential, "values", None)
        given = values if isinstance(values, np.ndarray) else cast(ByState, potential)
        self.potential = read_by_state("potential", given, n_states)
        validation.check_shape("potential", self.potential, (n_states,))
        self.discount = self._state_of.discount(gamma)
        self.keep_at_truncation = parameters.flag("keep_at_truncation", keep_at_truncation)
        self._present = 0.0
        gym.utils.RecordConstructorArgs.__init__(
            self, potential=self.potential, gamma=gamma, keep_at_truncation=keep_at_truncation
        )

    def reset(self, *, seed: int | None = None, options: Info | None = None) -> tuple[Any, Info]:
        """Reset the environment with `seed` and `options`, and note the start's potential."""
        observation, info = self.env.reset(seed=seed, options=options)
        self._present = self.potential.item(self._state_of.number(observation))
        return observation, info

    def step(self, action: object) -> tuple[Any, float, bool, bool, Info]:
        """Take `action`, and add the shaping reward to what it pays."""
        observation, reward, terminated, truncated, info = self.env.step(action)
        over = terminated or (truncated and not self.keep_at_truncation)
        before = self._present
        self._present = 0.0 if over else self.potential.item(self._state_of.number(observation))
        bonus = self.discount * self._present - before
        return observation, float(reward) + bonus, terminated, truncated, info | {"shaping": bonus}

"""Notes down what happens in an environment, so that it can be drawn."""

from collections.abc import Hashable
from typing import Any

import gymnasium as gym

from dp_envs import Moment
from dp_envs.interop.environment import Env
from dp_planners.agents.actors import Numbering


class Witness(gym.Wrapper[Any, Any, Any, Any]):
    """Keeps a `Moment` for every reset and step."""

    keeps_the_problem = True

    def __init__(self, env: Env) -> None:
        super().__init__(env)
        self.moments: list[Moment] = []
        self._states, self._actions = Numbering.of(env)

    def reset(self, **how: Any) -> tuple[Any, dict[str, Any]]:
        observation, info = super().reset(**how)
        self.moments.append(Moment(self._states.number(observation), details=info))
        return observation, info

    def step(self, action: Any) -> Any:
        result = observation, reward, terminated, _, info = super().step(action)
        last, state = self.moments[-1], self._states.number(observation)
        number = self._actions.index(action if isinstance(action, Hashable) else action.item())
        self.moments.append(last.after(number, state, float(reward), bool(terminated), info))
        return result

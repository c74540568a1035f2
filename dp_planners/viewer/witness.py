"""Notes down what happens in an environment, so that it can be drawn."""

from typing import Any

import gymnasium as gym

from dp_envs import Moment
from dp_envs.model.readers.environment import Env


class Witness(gym.Wrapper[Any, Any, Any, Any]):
    """Keeps a `Moment` for every reset and step."""

    keeps_the_problem = True

    def __init__(self, env: Env) -> None:
        super().__init__(env)
        self.moments: list[Moment] = []

    def reset(self, **how: Any) -> tuple[Any, dict[str, Any]]:
        state, info = super().reset(**how)
        self.moments.append(Moment(int(state), details=info))
        return state, info

    def step(self, action: Any) -> Any:
        result = state, reward, terminated, _, info = super().step(action)
        last, paid = self.moments[-1], float(reward)
        step = int(state), last.state, int(action), paid, bool(terminated), info
        self.moments.append(Moment(*step, last.steps + 1, last.total_reward + paid))
        return result

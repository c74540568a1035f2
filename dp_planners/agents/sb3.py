"""A Stable-Baselines3 callback. This module needs the `train` extra, and nothing imports it."""

from typing import NamedTuple

from stable_baselines3.common.callbacks import BaseCallback

from dp_envs.support import parameters
from dp_planners.agents.score import Scorer
from dp_planners.solving.problems import Problem


class Checkpoint(NamedTuple):
    """The figures of a `Score`, after `steps` steps of training."""

    steps: int
    regret: float
    expected_return: float
    optimal_return: float
    illegal_rate: float


class RegretCallback(BaseCallback):  # type: ignore[misc]
    """Scores the model exactly: before training, at intervals, and at the end.

    Args:
        env: A single environment, wrapped as those of the model are, or an id. It is never stepped.
        every: About how many steps pass between scores.
        gamma: By default the environment's own, else 1.

    Attributes:
        history: A `Checkpoint` for each score. Its figures are also logged under `exact/`.
    """

    def __init__(self, env: Problem, *, every: int = 1000, gamma: float | None = None) -> None:
        super().__init__()
        self.scorer = Scorer(env, gamma=gamma)
        self.every = parameters.integer("every", every, 1)
        self.history: list[Checkpoint] = []

    def _on_training_start(self) -> None:
        if getattr(self.model.get_vec_normalize_env(), "norm_obs", False):
            raise ValueError(
                "VecNormalize changes the observations as training goes on, so the model "
                "cannot be scored: use norm_obs=False, or FeatureObservation"
            )
        self._score()

    def _on_step(self) -> bool:
        if self.num_timesteps // self.every > self.history[-1].steps // self.every:
            self._score()
        return True

    def _on_training_end(self) -> None:
        # The model has learned once more since the last step was scored.
        if self.history[-1].steps == self.model.num_timesteps:
            self.history.pop()
        self._score()
        self.logger.dump(self.model.num_timesteps)

    def _score(self) -> None:
        score = self.scorer(self.model)
        figures = {name: getattr(score, name) for name in Checkpoint._fields[1:]}
        self.history.append(Checkpoint(self.model.num_timesteps, **figures))
        for name, figure in figures.items():
            self.logger.record(f"exact/{name}", figure)

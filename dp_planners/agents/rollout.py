"""Plays episodes."""

from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass
from typing import Any

import gymnasium as gym
import numpy as np

from dp_envs import MDP, TabularEnv, parameters
from dp_envs.arrays import Flags
from dp_envs.model.readers.environment import Env, layers, time_limit
from dp_planners.solving.policies import action_table, depends_on_time, predicted
from dp_planners.solving.problems import make_env
from dp_planners.solving.solution import Solution

DEFAULT_MAX_STEPS = 10_000

Actor = Callable[[Any, int], Any]
"""(observation, time step) to an action."""


@dataclass(frozen=True)
class Episode:
    states: list[Any]
    """One more than there are actions: the first is the start."""
    actions: list[Any]
    rewards: list[float]
    truncated: bool
    """Whether it was cut short, and did not reach its end."""

    @property
    def total_reward(self) -> float:
        return float(sum(self.rewards))


def rollout(
    env: Env | str | MDP,
    agent: Any,
    *,
    episodes: int = 1,
    seed: int | None = None,
    max_steps: int | None = None,
) -> list[Episode]:
    """Play episodes, with any agent that `evaluate` takes. Closing the window ends them.

    `max_steps` is by default the environment's time limit, else 10,000. A plan with a horizon
    stops there.
    """
    if isinstance(env, str | MDP):
        with closing(make_env(env) if isinstance(env, str) else TabularEnv(env)) as made:
            return rollout(made, agent, episodes=episodes, seed=seed, max_steps=max_steps)
    if not isinstance(env, gym.Env):
        raise ValueError(f"env must be an environment, an id or an MDP, not {env!r:.80}")
    episodes = parameters.integer("episodes", episodes, 1)
    seed = None if seed is None else parameters.integer("seed", seed)
    limit = time_limit(env) or DEFAULT_MAX_STEPS
    limit = limit if max_steps is None else parameters.integer("max_steps", max_steps, 1)
    # The agent's draws must not repeat the environment's, which come from the same seed.
    rng = np.random.default_rng(np.random.SeedSequence(seed).spawn(1)[0])
    actor, horizon = _actor(env, agent, rng)
    return list(_play(env, actor, episodes, seed, min(limit, horizon or limit)))


def _play(env: Env, actor: Actor, episodes: int, seed: int | None, limit: int) -> Iterator[Episode]:
    state_of = _state_reader(env)
    for episode in range(episodes):
        observation, _ = env.reset(seed=None if episode else seed)
        states, actions = [state_of(observation)], []
        rewards: list[float] = []
        terminated = truncated = False
        while not (terminated or truncated) and len(rewards) < limit:
            action = actor(observation, len(rewards))
            observation, reward, terminated, truncated, _ = env.step(action)
            states.append(state_of(observation))
            actions.append(action)
            rewards.append(float(reward))
        yield Episode(states, actions, rewards, truncated=not terminated)
        if getattr(env.unwrapped, "window_closed", False):
            return


def _actor(env: Env, agent: Any, rng: np.random.Generator) -> tuple[Actor, int | None]:
    """How the agent acts, and for how many steps it can."""
    if isinstance(agent, str) and agent == "uniform":
        return lambda *_: int(rng.choice(_legal_actions(env).nonzero()[0])), None
    if not isinstance(agent, Solution):
        if hasattr(agent, "predict"):
            return lambda observation, _: int(
                predicted(agent, np.asarray(observation)[None], _legal_actions(env)[None])[0]
            ), None
        if callable(agent):
            return lambda observation, _: agent(observation), None

    state_of = _state_reader(env)
    states = _state_layer(env).observation_space
    if not isinstance(states, gym.spaces.Discrete):
        raise ValueError(f"a table of actions needs numbered states, not {states}")
    table = action_table(agent, np.broadcast_to(True, (int(states.n), _n_actions(env))))
    timed = depends_on_time(table)

    def act(observation: Any, t: int) -> int:
        entry = (table[t] if timed else table)[state_of(observation)]
        return int(rng.choice(len(entry), p=entry) if entry.ndim else entry)

    return act, len(table) if timed else None


def _state_layer(env: Env) -> Env:
    """The layer whose observations are the states of the table."""
    return next((layer for layer in layers(env) if hasattr(layer, "P")), env)


def _state_reader(env: Env) -> Callable[[Any], Any]:
    """Observation to state. Behind an observation wrapper, the environment itself is asked."""
    layer: Any = _state_layer(env)
    disguised = any(isinstance(each, gym.ObservationWrapper) for each in layers(env))
    if disguised and layer is env.unwrapped:
        return lambda observation: int(layer.s) if hasattr(layer, "s") else observation
    return lambda observation: observation


def _legal_actions(env: Env) -> Flags:
    if env.has_wrapper_attr("action_masks"):
        return np.asarray(env.get_wrapper_attr("action_masks")(), bool)
    return np.ones(_n_actions(env), bool)


def _n_actions(env: Env) -> int:
    if not isinstance(env.action_space, gym.spaces.Discrete):
        raise ValueError(f"this agent needs discrete actions, not {env.action_space}")
    return int(env.action_space.n)

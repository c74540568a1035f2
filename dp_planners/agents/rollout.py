"""Plays episodes."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, closing, nullcontext
from dataclasses import dataclass, field
from typing import Any

import gymnasium as gym
import numpy as np

from dp_envs import MDP, TabularEnv
from dp_envs.interop.environment import Env, StateReader, time_limit
from dp_envs.support import parameters
from dp_envs.support.arrays import Flags
from dp_planners.planners.base import PolicyLike
from dp_planners.solving.asking import Predictor, called, is_agent
from dp_planners.solving.policies import depends_on_time, played_table
from dp_planners.solving.problems import make_env

DEFAULT_MAX_STEPS = 10_000
STEPS_PER_STATE = 4
"""Time enough to cross a room, however it winds."""

Actor = Callable[[Any, int], Any]
"""(observation, time step) to an action."""


@dataclass(frozen=True)
class Episode:
    """One episode, as it was played.

    Attributes:
        states: One more than there are actions: the first is the start.
        actions: What the agent did at each step.
        rewards: What each step paid.
        truncated: Whether it was cut short, and did not reach its end.
        observations: What the agent was shown in each of `states`.
    """

    states: list[Any]
    actions: list[Any]
    rewards: list[float]
    truncated: bool
    observations: list[Any] = field(default_factory=list, repr=False, compare=False)

    @property
    def total_reward(self) -> float:
        """The sum of the rewards, with no discount."""
        return float(sum(self.rewards))


def rollout(
    env: Env | str | MDP,
    agent: PolicyLike,
    *,
    episodes: int = 1,
    seed: int | None = None,
    max_steps: int | None = None,
) -> list[Episode]:
    """Play episodes. Closing the environment's window ends them.

    Args:
        env: An environment, its id or an `MDP`.
        agent: Any policy that `evaluate` takes. A plan with a horizon stops there.
        episodes: How many to play.
        seed: Seeds the environment and the agent's own draws.
        max_steps: Where to cut an episode short. By default the time limit, else 10,000
            or four for each state, whichever is more.
    """
    episodes = parameters.integer("episodes", episodes, 1)
    seed = None if seed is None else parameters.integer("seed", seed)
    with playable(env) as env:
        limit = time_limit(env) or most_steps(env)
        limit = limit if max_steps is None else parameters.integer("max_steps", max_steps, 1)
        actor, horizon = actor_for(env, agent, agent_rng(seed))
        return list(_play(env, actor, episodes, seed, min(limit, horizon or limit)))


def most_steps(env: Env) -> int:
    """Where to cut short an episode that has no time limit."""
    n_states = int(getattr(env.unwrapped.observation_space, "n", 0))
    return max(DEFAULT_MAX_STEPS, STEPS_PER_STATE * n_states)


def playable(env: Env | str | MDP) -> AbstractContextManager[Env]:
    """The environment, or one made from an id or a model and closed afterwards."""
    if isinstance(env, str | MDP):
        return closing(make_env(env) if isinstance(env, str) else TabularEnv(env))
    if not isinstance(env, gym.Env):
        raise ValueError(f"env must be a single environment, an id or an MDP, not {env!r:.80}")
    return nullcontext(env)


def _play(env: Env, actor: Actor, episodes: int, seed: int | None, limit: int) -> Iterator[Episode]:
    state_of = StateReader(env)
    for episode in range(episodes):
        observation, _ = env.reset(seed=None if episode else seed)
        observations, states, actions = [observation], [state_of(observation)], []
        rewards: list[float] = []
        terminated = truncated = False
        while not (terminated or truncated) and len(rewards) < limit:
            action = actor(observation, len(rewards))
            observation, reward, terminated, truncated, _ = env.step(action)
            observations.append(observation)
            states.append(state_of(observation))
            actions.append(action)
            rewards.append(float(reward))
        yield Episode(states, actions, rewards, not terminated, observations)
        if getattr(env.unwrapped, "window_closed", False):
            return


def agent_rng(seed: int | None) -> np.random.Generator:
    """An agent's draws must not repeat the environment's, which come from the same seed."""
    return np.random.default_rng(np.random.SeedSequence(seed).spawn(1)[0])


def count_actions(env: Env) -> int:
    if not isinstance(env.action_space, gym.spaces.Discrete) or env.action_space.start:
        raise ValueError(f"this needs discrete actions numbered from 0, not {env.action_space}")
    return int(env.action_space.n)


def actor_for(env: Env, agent: PolicyLike, rng: np.random.Generator) -> tuple[Actor, int | None]:
    """How the agent acts, and for how many steps it can."""
    if isinstance(agent, str) and agent == "uniform":
        return lambda *_: int(rng.choice(_legal_actions(env).nonzero()[0])), None
    if is_agent(agent):
        if hasattr(agent, "predict"):
            return _model_actor(env, Predictor(agent)), None
        assert callable(agent)
        if not isinstance(env.action_space, gym.spaces.Discrete):
            return lambda observation, _: agent(observation), None
        return _function_actor(agent, int(env.action_space.n), rng), None

    state_of = StateReader(env)
    shape = state_of.count("a table of actions"), count_actions(env)
    table = played_table(agent, np.broadcast_to(True, shape), time_limit(env))
    if depends_on_time(table):
        return lambda observation, t: _drawn(table[t, state_of(observation)], rng), len(table)
    return lambda observation, _: _drawn(table[state_of(observation)], rng), None


def _function_actor(
    agent: Callable[..., object], n_actions: int, rng: np.random.Generator
) -> Actor:
    def act(observation: Any, t: int) -> Any:
        answer = called(agent, observation)
        if answer.shape not in ((), (n_actions,)):
            raise ValueError(
                f"the agent must return an action or {n_actions} probabilities, "
                f"not shape {answer.shape}"
            )
        return _drawn(answer, rng)

    return act


def _model_actor(env: Env, predict: Predictor) -> Actor:
    memory = None

    def act(observation: Any, t: int) -> int:
        nonlocal memory
        actions, memory = predict(
            [observation],
            state=memory if t else None,
            episode_start=np.array([t == 0]),
            action_masks=_legal_actions(env)[None],
        )
        return int(actions[0])

    return act


def _drawn(entry: Any, rng: np.random.Generator) -> Any:
    """An action, from itself or from the probability of each."""
    return int(rng.choice(len(entry), p=entry)) if entry.ndim else entry.item()


def _legal_actions(env: Env) -> Flags:
    if env.has_wrapper_attr("action_masks"):
        return np.asarray(env.get_wrapper_attr("action_masks")(), bool)
    return np.ones(count_actions(env), bool)

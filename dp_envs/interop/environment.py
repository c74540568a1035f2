"""Finds the table that an environment really plays."""

from collections.abc import Iterator
from itertools import takewhile
from typing import Any

import gymnasium as gym
from numpy.typing import ArrayLike

from dp_envs.interop import toy_text
from dp_envs.layouts.layout import Layout
from dp_envs.support import parameters
from dp_envs.support.errors import InvalidModelError

Env = gym.Env[Any, Any]

# By exact class, since a subclass may change anything.
_HARMLESS_WRAPPERS = {
    "gymnasium": {
        "HumanRendering",
        "OrderEnforcing",
        "PassiveEnvChecker",
        "RecordEpisodeStatistics",
        "RecordVideo",
        "RenderCollection",
        "TimeLimit",
        "Wrapper",
    },
    "stable_baselines3": {"Monitor"},
    "sb3_contrib": {"ActionMasker"},
}
_OBSERVERS_WITH_MEMORY = gym.wrappers.AddRenderObservation, gym.wrappers.DelayObservation


def layers(env: Env) -> Iterator[Env]:
    """The wrappers from the outermost inwards, then the bare environment."""
    while isinstance(env, gym.Wrapper):
        yield env
        env = env.env
    yield env


def keeps_the_problem(wrapper: Env) -> bool:
    """Whether a wrapper is known to be harmless, or its class sets `keeps_the_problem = True`."""
    kind = type(wrapper)
    known = _HARMLESS_WRAPPERS.get(kind.__module__.partition(".")[0], ())
    return kind.__name__ in known or vars(kind).get("keeps_the_problem") is True


def time_limit(env: Env) -> int | None:
    """The number of steps after which the environment truncates an episode, if it does."""
    limits = (
        layer._max_episode_steps
        for layer in layers(env)
        if isinstance(layer, gym.wrappers.TimeLimit)
    )
    return min(limits, default=None)


def only_changes_observations(wrapper: Env) -> bool:
    """Whether all that a wrapper does is apply a function to each observation."""
    kind, plain = type(wrapper), gym.ObservationWrapper
    return (
        isinstance(wrapper, plain)
        and (kind.step, kind.reset) == (plain.step, plain.reset)
        and not isinstance(wrapper, _OBSERVERS_WITH_MEMORY)
        and not getattr(wrapper, "update_running_mean", False)
    )


def wrappers_around(layer: Env, env: Env) -> list[Env]:
    """The wrappers of `env` that lie outside one of its layers, outermost first."""
    return list(takewhile(lambda each: each is not layer, layers(env)))


def name_of(env: Env) -> str:
    return env.unwrapped.spec.id if env.unwrapped.spec else type(env.unwrapped).__name__


def table_layer(env: Env) -> Any:
    """The outermost layer that has a `P`, whether or not `env.step` keeps to it."""
    if isinstance(env, gym.vector.VectorEnv) or hasattr(env, "num_envs"):
        raise InvalidModelError(f"{type(env).__name__} is a vector environment: pass a single one")
    if not isinstance(env, gym.Env):
        raise InvalidModelError(f"expected a Gymnasium environment, not {type(env).__name__}")
    if (layer := _layer_with_table(env)) is None:
        raise InvalidModelError(
            f"{name_of(env)} has no transition table P, and planning needs one. Describe its rules "
            "with MDP.from_function or MDP.from_table, and solve that model"
        )
    return layer


def table_owner(env: Env, *, through_observations: bool = False) -> Any:
    """The layer whose `P` says what `env.step` does, if need be but for the observations."""
    owner, name = table_layer(env), name_of(env)
    for wrapper in wrappers_around(owner, env):
        if through_observations and only_changes_observations(wrapper):
            continue
        if not keeps_the_problem(wrapper):
            raise InvalidModelError(
                f"the wrapper {type(wrapper).__name__} may change the problem, and the table of "
                f"{name} would not show it. Pass env.unwrapped if you mean the bare problem"
            )
    if getattr(owner, "fickle_passenger", False) and getattr(owner, "fickle_probability", 1):
        raise InvalidModelError(
            f"{name} with fickle_passenger=True does not play its table P: the passenger changes "
            "destination outside it. Make it with fickle_passenger=False, or pass "
            "env.unwrapped.P if you mean the table alone"
        )
    return owner


def keeps_state_in_s(layer: Env) -> bool:
    """Gymnasium's toy-text environments do too, but only from their first reset."""
    return hasattr(layer, "s") or toy_text.is_gymnasiums(layer)


def declared_gamma(layer: Env) -> float | None:
    """The discount that the layer with the table names, else the one that the bare one does."""
    return getattr(layer, "gamma", getattr(layer.unwrapped, "gamma", None))


def declared_start(layer: Env) -> ArrayLike | None:
    """The start distribution, found likewise. Old Gym called it `isd`."""
    bare = layer.unwrapped
    start = getattr(bare, "initial_state_distrib", getattr(bare, "isd", None))
    return getattr(layer, "initial_state_distrib", start)


def layout_of(env: Env, n_states: int, n_actions: int) -> Layout:
    """How to set out a table of this size that the environment keeps in a plain `P`."""
    bare, title = env.unwrapped, name_of(env)
    known = toy_text.layout(bare, title) or getattr(getattr(bare, "mdp", None), "layout", None)
    if isinstance(known, Layout) and known.size == (n_states, n_actions):
        return known
    return Layout(title, range(n_states), range(n_actions))


def numbered_states(space: gym.Space[Any], user: str) -> int:
    """How many states a space holds, if it is one of state numbers."""
    if not isinstance(space, gym.spaces.Discrete) or space.start:
        raise ValueError(f"{user} needs states numbered from 0, not {space}")
    return int(space.n)


class StateReader:
    """Observation to state. Behind an observation wrapper, the environment itself is asked."""

    def __init__(self, env: Env) -> None:
        self._layer: Any = _layer_with_table(env) or env
        space = self._layer.observation_space
        self._disguised = any(
            isinstance(wrapper, gym.ObservationWrapper) or wrapper.observation_space != space
            for wrapper in wrappers_around(self._layer, env)
        )

    def __call__(self, observation: Any) -> Any:
        """The state, or where that cannot be known, the observation."""
        if self._disguised and hasattr(self._layer, "s"):
            return int(self._layer.s)
        return observation

    def count(self, user: str) -> int:
        """The number of states. Raises, in the name of `user`, unless they can be read."""
        if self._disguised and not keeps_state_in_s(self._layer):
            raise ValueError(
                f"{user} needs the state, which a wrapper hides and "
                f"{type(self._layer).__name__} does not keep in the attribute s"
            )
        return numbered_states(self._layer.observation_space, user)

    def discount(self, gamma: float | None) -> float:
        """The caller's gamma, else the environment's own, else 1. It reads no table."""
        gamma = declared_gamma(self._layer) if gamma is None else gamma
        return 1.0 if gamma is None else parameters.probability("gamma", gamma)


def _layer_with_table(env: Env) -> Env | None:
    return next((layer for layer in layers(env) if hasattr(layer, "P")), None)

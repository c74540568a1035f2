"""Finds the table that an environment really plays."""

from collections.abc import Iterator
from typing import Any

import gymnasium as gym

from dp_envs.model.validation import InvalidModelError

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


def table_owner(env: Env) -> Any:
    """The layer whose `P` says what `env.step` does."""
    if isinstance(env, gym.vector.VectorEnv) or hasattr(env, "num_envs"):
        raise InvalidModelError(f"{type(env).__name__} is a vector environment: pass a single one")
    if not isinstance(env, gym.Env):
        raise InvalidModelError(f"expected a Gymnasium environment, not {type(env).__name__}")
    name = env.unwrapped.spec.id if env.unwrapped.spec else type(env.unwrapped).__name__
    stack = list(layers(env))
    depth = next((depth for depth, layer in enumerate(stack) if hasattr(layer, "P")), None)
    if depth is None:
        raise InvalidModelError(
            f"{name} has no transition table P, and planning needs one. Describe its rules with "
            "MDP.from_function or MDP.from_table, and solve that model"
        )
    for wrapper in stack[:depth]:
        if not keeps_the_problem(wrapper):
            raise InvalidModelError(
                f"the wrapper {type(wrapper).__name__} may change the problem, and the table of "
                f"{name} would not show it. Pass env.unwrapped if you mean the bare problem"
            )
    owner = stack[depth]
    if getattr(owner, "fickle_passenger", False) and getattr(owner, "fickle_probability", 1):
        raise InvalidModelError(
            f"{name} with fickle_passenger=True does not play its table P: the passenger changes "
            "destination outside it. Make it with fickle_passenger=False, or pass "
            "env.unwrapped.P if you mean the table alone"
        )
    return owner

"""Environments that hold their model as arrays, under the names that are in common use."""

from typing import Any

import numpy as np

_TRANSITIONS = ("P", "T", "transitions", "transition_matrix", "transition_probabilities")
_REWARDS = ("R", "rewards", "reward_matrix", "reward", "r")


def transitions_of(layer: object) -> Any:
    """An array with three axes, or a list of matrices; None if the layer holds neither."""
    held = (getattr(layer, name, None) for name in _TRANSITIONS)
    return next((each for each in held if _is_stack(each)), None)


def rewards_of(layer: object) -> Any:
    held = (getattr(layer, name, None) for name in _REWARDS)
    return next((each for each in held if isinstance(each, list | tuple) or _axes(each)), None)


def _is_stack(held: object) -> bool:
    if isinstance(held, list | tuple):
        return bool(held) and all(_axes(each) == 2 for each in held)
    return isinstance(held, np.ndarray) and held.ndim == 3 and held.dtype != object


def _axes(held: object) -> int:
    return getattr(held, "ndim", 0)

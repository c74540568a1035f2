"""Checks of scalar parameters. Each returns the plain Python value or names the parameter."""

import math
from collections.abc import Iterable
from difflib import get_close_matches
from itertools import islice
from numbers import Integral, Real

import numpy as np


def number(name: str, value: object, low: float = -math.inf, high: float = math.inf) -> float:
    if isinstance(value, Real) and not isinstance(value, bool):
        result = float(value)
        if math.isfinite(result) and low <= result <= high:
            return result
    raise ValueError(f"{name} must be a finite number{_limits(low, high)}, not {value!r}")


def positive(name: str, value: object) -> float:
    result = number(name, value)
    if result <= 0:
        raise ValueError(f"{name} must be above 0, not {value!r}")
    return result


def probability(name: str, value: object) -> float:
    return number(name, value, 0, 1)


def integer(name: str, value: object, low: int = 0, high: float = math.inf) -> int:
    if isinstance(value, np.ndarray) and value.ndim == 0:
        value = value.item()
    if isinstance(value, Integral) and not isinstance(value, bool) and low <= int(value) <= high:
        return int(value)
    raise ValueError(f"{name} must be an integer{_limits(low, high)}, not {value!r}")


def flag(name: str, value: object) -> bool:
    if isinstance(value, bool | np.bool_):
        return bool(value)
    raise ValueError(f"{name} must be True or False, not {value!r}")


def one_of(name: str, value: object, *choices: object) -> None:
    if not any(isinstance(value, type(choice)) and value == choice for choice in choices):
        raise ValueError(f"{name} must be {' or '.join(map(repr, choices))}, not {value!r}")


def hint(mistake: str, known: Iterable[str]) -> str:
    """The nearest known name, or else the first of them all, as a sentence."""
    names = {name.lower(): name for name in known}
    if guesses := get_close_matches(mistake.lower(), names, n=1):
        return f"Did you mean {names[guesses[0]]!r}?"
    return f"There are: {', '.join(islice(names.values(), 20))}" if names else "It takes none"


def _limits(low: float, high: float) -> str:
    if high < math.inf:
        return f" from {low} to {high}"
    return f" of at least {low}" if low > -math.inf else ""

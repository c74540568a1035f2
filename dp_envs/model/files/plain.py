"""Labels and layouts as JSON, and back again."""

from collections.abc import Iterator, Sequence
from dataclasses import fields
from fractions import Fraction
from typing import Any

import numpy as np

from dp_envs.layouts.labels import Coordinates
from dp_envs.layouts.layout import Layout


def to_plain(value: object) -> Any:
    """A tuple becomes a list, and whatever else JSON lacks, an object with one key."""
    if isinstance(value, np.generic):
        value = value.item()
    if value is None or isinstance(value, int | float | str):
        return value
    if isinstance(value, range):
        return {"range": [value.start, value.stop, value.step]}
    if isinstance(value, Coordinates):
        return {"coordinates": to_plain(value.shape)}
    if isinstance(value, frozenset):
        return {"set": sorted(map(to_plain, value), key=repr)}
    if isinstance(value, bytes):
        return {"bytes": value.hex()}
    if isinstance(value, Fraction):
        return {"fraction": [value.numerator, value.denominator]}
    if isinstance(value, Sequence):
        return list(map(to_plain, value))
    raise ValueError(
        f"the label {value!r:.60} cannot be saved without pickle. Labels may be numbers, text, and "
        "tuples or frozensets of those: change them with mdp.replace(state_labels=, action_labels=)"
    )


def from_plain(value: Any) -> Any:
    if isinstance(value, list):
        return tuple(map(from_plain, value))
    if not isinstance(value, dict):
        return value
    ((kind, content),) = value.items()
    return _KINDS[kind](from_plain(content))


def layout_to_plain(layout: Layout) -> dict[str, Any]:
    """A user's own subclass is saved as the layout of ours from which it derives."""
    kind = next(each for each in type(layout).__mro__ if each in _our_layouts(Layout))
    parts = {field.name: to_plain(getattr(layout, field.name)) for field in fields(kind)}
    return {"kind": kind.__name__, **parts}


def layout_from_plain(parts: dict[str, Any]) -> Layout:
    kind = {each.__name__: each for each in _our_layouts(Layout)}[parts["kind"]]
    return kind(**{name: from_plain(part) for name, part in parts.items() if name != "kind"})


def _our_layouts(kind: type[Layout]) -> Iterator[type[Layout]]:
    if kind.__module__.startswith("dp_envs."):
        yield kind
        for subclass in kind.__subclasses__():
            yield from _our_layouts(subclass)


_KINDS: dict[str, Any] = {
    "range": lambda content: range(*content),
    "coordinates": Coordinates,
    "set": frozenset,
    "bytes": bytes.fromhex,
    "fraction": lambda content: Fraction(*content),
}

"""Labels for states and actions."""

import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np


@dataclass(frozen=True)
class Coordinates(Sequence[tuple[int, ...]]):
    """Labels each state with its coordinates, the last changing fastest, and stores none.

    Attributes:
        shape: The number of levels of each coordinate.
    """

    shape: tuple[int, ...]

    def __len__(self) -> int:
        return math.prod(self.shape)

    def __getitem__(self, state: Any) -> Any:
        chosen = range(len(self))[state]
        if isinstance(chosen, range):
            return [self[each] for each in chosen]
        return tuple(map(int, np.unravel_index(chosen, self.shape)))

    def index(self, value: Sequence[int], start: int = 0, stop: int | None = None) -> int:
        """The state at the coordinates `value`. `start` and `stop` are unused."""
        try:
            return int(np.ravel_multi_index(value, self.shape))
        except (TypeError, ValueError):
            raise ValueError(f"{value!r} is no point of a grid of shape {self.shape}") from None


def labels_or_names(labels: Sequence[Hashable], names: Sequence[Hashable]) -> Sequence[Hashable]:
    """A model's labels, unless they are mere numbers: then its layout's names."""
    return names if labels == range(len(labels)) else labels

"""What a picture of an episode needs to know."""

from collections.abc import Mapping
from types import MappingProxyType
from typing import Any, NamedTuple


class Moment(NamedTuple):
    """The present state, and the step that led to it. After a reset there is no such step."""

    state: int
    previous_state: int | None = None
    action: int | None = None
    reward: float = 0.0
    terminated: bool = False
    details: Mapping[str, Any] = MappingProxyType({})
    """The step's `info`, less the action mask."""
    steps: int = 0
    total_reward: float = 0.0

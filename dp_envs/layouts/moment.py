"""What a picture of an episode needs to know."""

from collections.abc import Mapping
from types import MappingProxyType
from typing import Any, NamedTuple

Info = dict[str, Any]


class Moment(NamedTuple):
    """The present state, and the step that led to it. After a reset there is no such step.

    Attributes:
        state: The present state.
        previous_state: Where the last step began; None after a reset.
        action: The last action; None after a reset.
        reward: What it paid.
        terminated: Whether it ended the episode.
        details: What the step's `info` held of the day, the die and the like.
        steps: The number of steps in the episode so far.
        total_reward: What they paid together.
    """

    state: int
    previous_state: int | None = None
    action: int | None = None
    reward: float = 0.0
    terminated: bool = False
    details: Mapping[str, Any] = MappingProxyType({})
    steps: int = 0
    total_reward: float = 0.0

    def after(self, action: int, state: int, reward: float, ended: bool, info: Info) -> "Moment":
        """The next moment: `action` led to `state`, paid `reward`, maybe `ended`, gave `info`."""
        totals = self.steps + 1, self.total_reward + reward
        return Moment(state, self.state, action, reward, ended, info, *totals)

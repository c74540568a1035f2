"""What every method reports after each step."""

from typing import NamedTuple

from dp_envs.support.arrays import Floats
from dp_planners.operators.pairs import Policy


class Proposal(NamedTuple):
    """One step's values, with what else the planner can tell. A bare array will also do.

    Attributes:
        values: One for each state.
        sweeps: How many passes over the states the step took.
        q_values: The Q value of each pair, if the planner works on those.
        largest_change: Saves the driver from working it out.
        stable: Whether the planner thinks that it has finished, if it can tell.
        method: What the planner is doing, if it has more than one way.
        policy: The policy that it has come to, over the pairs. Its tied actions are kept.
    """

    values: Floats
    sweeps: int = 1
    q_values: Floats | None = None
    largest_change: float | None = None
    stable: bool | None = None
    method: str | None = None
    policy: Policy | None = None

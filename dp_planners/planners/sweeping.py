"""The options of the planners that work by sweeps, and the sweeps that evaluate a policy."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from dp_envs.support import parameters
from dp_envs.support.arrays import Floats, largest_magnitude
from dp_planners.bellman.operator import Bellman, Policy
from dp_planners.planners.base import Planner, Proposal


@dataclass(frozen=True, eq=False, kw_only=True)
class SweepingPlanner(Planner):
    in_place: bool | None = None
    """Whether a sweep uses the values that it has just written. By default it does, on the CPU."""
    on: Literal["v", "q"] = "v"
    """Whether the table that is swept holds state values or Q values."""
    theta: float | None = None

    def __post_init__(self) -> None:
        if self.in_place is not None:
            parameters.flag("in_place", self.in_place)
        parameters.one_of("on", self.on, "v", "q")
        if self.theta is not None:
            parameters.positive("theta", self.theta)

    @property
    def could_be_synchronous(self) -> bool:
        return not self.in_place and self.on == "v"

    def sweeps_in_place(self, bellman: Bellman) -> bool:
        return bellman.prefers_in_place if self.in_place is None else bool(self.in_place)

    def evaluation(self, bellman: Bellman, policy: Policy, start: Proposal) -> Iterator[Proposal]:
        """Endless sweeps towards the values of `policy`."""
        if self.on == "q":
            return self._q_evaluation(bellman, bellman.as_weights(policy), start)
        return self.chain_evaluation(bellman.following(policy), start.values)

    def chain_evaluation(self, chain: Bellman, values: Floats) -> Iterator[Proposal]:
        """Endless sweeps on V, given the policy's own operator."""
        in_place = self.sweeps_in_place(chain)
        while True:
            backup = chain.sweep(values) if in_place else chain.backup(values)
            values = backup.values
            yield Proposal(values, largest_change=backup.largest_change)

    def _q_evaluation(
        self, bellman: Bellman, policy: Floats, start: Proposal
    ) -> Iterator[Proposal]:
        q = bellman.spread(start.values) if start.q_values is None else start.q_values
        while True:
            if self.sweeps_in_place(bellman):
                new_q = bellman.sweep_q(q, policy=policy)
            else:
                new_q = bellman.q_values(bellman.mean(q, policy))
            change, q = largest_magnitude(new_q - q), new_q
            yield Proposal(bellman.mean(q, policy), q_values=q, largest_change=change)

    def require_plain_sweeps(self, criterion: str, order: object = None) -> None:
        """Refuse the options that a criterion with its own kind of sweep would ignore."""
        if self.in_place or self.on != "v" or self.theta is not None or order is not None:
            raise ValueError(
                f"{criterion} is solved by synchronous sweeps on V: "
                "leave out in_place, on, order and theta"
            )

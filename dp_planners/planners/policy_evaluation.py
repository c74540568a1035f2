"""Iterative policy evaluation (Sutton and Barto, section 4.1).

Repeat, for each state s:
    V(s) <- sum over a of policy(a | s) (r(s, a) + gamma * sum over s' of P(s' | s, a) V(s'))
"""

from collections.abc import Iterator
from dataclasses import dataclass

from dp_planners.numerics.proposal import Proposal
from dp_planners.numerics.shortest_path import ending_chain
from dp_planners.numerics.stages import stages
from dp_planners.operators.bellman import Bellman
from dp_planners.operators.pairs import Policy
from dp_planners.planners.base import Goal, PolicyLike, Task
from dp_planners.planners.sweeping import SweepingPlanner, is_in_place, q_sweeps, until_still


def _sweeps(
    options: SweepingPlanner, bellman: Bellman, policy: Policy, start: Proposal
) -> Iterator[Proposal]:
    if options.on == "q":
        weights = bellman.pairs.as_weights(policy)
        yield from q_sweeps(bellman, start, is_in_place(options, bellman), policy=weights)
    chain, values = bellman.following(policy), start.values
    while True:
        backup = chain.sweep(values) if is_in_place(options, chain) else chain.backup(values)
        values = backup.values
        yield Proposal(values, largest_change=backup.largest_change)


@dataclass(frozen=True, eq=False)
class PolicyEvaluation(SweepingPlanner):
    """Finds the values of a policy, sweep by sweep.

    Args:
        policy: Any that `evaluate` takes.
        in_place: Whether a sweep uses what it has just written. By default it does, on the CPU.
        on: The table that is swept: "v" or "q".
        theta: Stop after the first sweep whose largest change is below this.
    """

    policy: PolicyLike = "uniform"

    def steps(self, task: Task) -> Iterator[Proposal]:
        """One for each sweep of `task`."""
        assert task.policy is not None
        return _sweeps(self, task.bellman, task.policy, Proposal(task.values))

    @property
    def goal(self) -> Goal:
        """The values of `policy`."""
        return Goal(policy=self.policy)

    @property
    def synchronous(self) -> bool:  # type: ignore[override]
        """Whether its options allow synchronous sweeps on V."""
        return not self.in_place and self.on == "v"

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.policy is None:
            raise ValueError("policy must be a policy, such as 'uniform', not None")


def evaluated(options: SweepingPlanner, task: Task, policy: Policy, start: Proposal) -> Proposal:
    """The values of `policy`: by sweeps if an option speaks of them, and else the quickest way."""
    bellman, precision = task.bellman, task.precision.times(0.25)
    by_sweeps = options.in_place is not None or options.on != "v" or options.theta is not None
    chain = None if task.has_one_solution else ending_chain(bellman.following(policy))
    if by_sweeps:
        endless = _sweeps(options, bellman, policy, start)
        steps = until_still(bellman, endless, start.values, options.theta, precision)
    else:
        steps = stages(chain or bellman.following(policy), start.values, precision)
    sweeps = 0
    for step in steps:
        sweeps += step.sweeps
    return Proposal(step.values, sweeps, step.q_values)

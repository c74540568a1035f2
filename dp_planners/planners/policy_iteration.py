"""Policy iteration: evaluate the policy, make it greedy, and repeat until it stays the same."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any, Literal

import numpy as np

from dp_envs.support import parameters
from dp_envs.support.arrays import Floats
from dp_planners.bellman.choice import greedy
from dp_planners.bellman.graph import Graph
from dp_planners.bellman.howard import ending_soon, has_fallen
from dp_planners.bellman.linear import ChainSolver
from dp_planners.bellman.operator import Bellman
from dp_planners.errors import NotConvergedError
from dp_planners.planners.auto.refinement import refinements
from dp_planners.planners.auto.stages import stages
from dp_planners.planners.average import average_policy_iteration
from dp_planners.planners.base import Goal, Proposal, Task
from dp_planners.planners.sweeping import SweepingPlanner

_MOST_SWEEPS = 2_000_000


@dataclass(frozen=True, eq=False, kw_only=True)
class PolicyIteration(SweepingPlanner):
    """Each step holds one policy's values, and its `policy` is the improved one.

    Policies are evaluated by the textbook's sweeps if `in_place`, `on` or `theta` asks for
    them, and else by whichever method is quickest. `theta` ends each evaluation.
    """

    initial_policy: Any = "uniform"
    ties: Literal["first", "share"] = "first"
    epsilon: float = 0.0

    def steps(self, task: Task) -> Iterator[Proposal]:
        bellman, precision = task.bellman, task.precision / 4
        assert task.policy is not None
        policy = bellman.as_weights(task.policy)
        graph = Graph(bellman) if bellman.gamma == 1 else None
        if graph and not self.epsilon:
            policy = ending_soon(graph, policy, ChainSolver())
        evaluated, stable = Proposal(task.values), False
        seen: set[int] = set()
        while not stable:
            if graph:
                policy = graph.made_to_end(policy)
            before, evaluated = evaluated, self._evaluate(bellman, policy, evaluated, precision)

            values, q = evaluated.values, evaluated.q_values
            q = bellman.q_values(values) if q is None else q
            improved = greedy(bellman, q, share=self.ties == "share", epsilon=self.epsilon)
            # A state keeps its choice unless another is really better, so ties cannot cycle.
            gains = bellman.mean(q, improved - policy)
            changes = np.abs(gains) > max(precision, 4 * bellman.noise(values))
            policy = np.where(bellman.spread(changes), improved, policy)

            # With exact evaluation, only rounding can bring a policy back or make it worse.
            key = hash(policy.tobytes())
            lost = key in seen or (len(seen) > 1 and has_fallen(before.values, values))
            seen.add(key)
            stable = not changes.any() or (lost and self.theta is None)
            yield evaluated._replace(stable=stable, largest_change=None, method=None)
        yield from refinements(task, evaluated.values)

    def _evaluate(
        self, bellman: Bellman, policy: Floats, start: Proposal, precision: float
    ) -> Proposal:
        if self.in_place is None and self.on == "v" and self.theta is None:
            steps = stages(bellman.following(policy), start.values, precision)
        else:
            steps = self._until_still(bellman, self.evaluation(bellman, policy, start), precision)
        sweeps = 0
        for step in steps:
            sweeps += step.sweeps
        return step._replace(sweeps=sweeps)

    def _until_still(
        self, bellman: Bellman, sweeps: Iterator[Proposal], precision: float
    ) -> Iterator[Proposal]:
        for sweep in islice(sweeps, _MOST_SWEEPS):
            yield sweep
            change = sweep.largest_change or 0.0
            if change < (self.theta or precision) or not change > bellman.noise(sweep.values):
                return
        raise NotConvergedError(
            f"evaluating one policy took over {_MOST_SWEEPS:,} sweeps: "
            "leave out in_place, on and theta, or start from a policy that ends sooner"
        )

    def average_steps(self, task: Task) -> Iterator[Proposal]:
        self.require_plain_sweeps("criterion='average'")
        assert task.policy is not None
        pairs = task.bellman.best_pairs(task.bellman.as_weights(task.policy))
        return average_policy_iteration(task.target, pairs)

    @property
    def goal(self) -> Goal:
        return Goal(None, self.initial_policy, self.epsilon, self.ties == "share")

    def __post_init__(self) -> None:
        super().__post_init__()
        parameters.one_of("ties", self.ties, "first", "share")
        parameters.probability("epsilon", self.epsilon)
        if self.initial_policy is None:
            raise ValueError("initial_policy must be a policy, such as 'uniform', not None")

"""Policy iteration (Sutton and Barto, section 4.3)."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from dp_envs.support import parameters
from dp_planners.numerics.howard import PolicySearch
from dp_planners.numerics.proposal import Proposal
from dp_planners.operators.choice import greedy
from dp_planners.planners.base import Goal, PolicyLike, Task
from dp_planners.planners.policy_evaluation import evaluated
from dp_planners.planners.sweeping import SweepingPlanner


@dataclass(frozen=True, eq=False, kw_only=True)
class PolicyIteration(SweepingPlanner):
    """Evaluates a policy, makes it greedy, and repeats until it stays the same.

    Args:
        initial_policy: Any that `evaluate` takes.
        ties: Whether the improved policy takes the "first" of tied actions, or will "share" them.
        epsilon: Find the best policy that acts at random with this probability.
        in_place: Evaluate by sweeps, in place or not. By default, by whatever is quickest.
        on: The table that those sweeps work on: "v" or "q".
        theta: End each evaluation after the first sweep whose largest change is below this.
    """

    initial_policy: PolicyLike = "uniform"
    ties: Literal["first", "share"] = "first"
    epsilon: float = 0.0

    def steps(self, task: Task) -> Iterator[Proposal]:
        """Each holds the values of one policy for `task`, and its `policy` is the improved one."""
        bellman, precision = task.bellman, task.precision.times(0.25)
        assert task.policy is not None
        # 1. Initialization
        first = bellman.pairs.as_weights(task.policy)
        search = PolicySearch(bellman, first, ending=task.has_one_solution, exact=not self.theta)
        step = Proposal(task.values)
        while not search.stable:
            # 2. Policy evaluation
            step = evaluated(self, task, search.policy, step)
            # 3. Policy improvement
            q = bellman.q_values(step.values) if step.q_values is None else step.q_values
            improved = greedy(bellman, q, share=self.ties == "share", epsilon=self.epsilon)
            gains = bellman.mean(q, improved - search.policy)
            search.improve(step.values, improved, gains, precision)
            yield step._replace(stable=search.stable, policy=search.policy)

    @property
    def goal(self) -> Goal:
        """The best policy's values, or the best epsilon-soft policy's."""
        return Goal(None, self.initial_policy, self.epsilon, self.ties == "share")

    def __post_init__(self) -> None:
        super().__post_init__()
        parameters.one_of("ties", self.ties, "first", "share")
        parameters.probability("epsilon", self.epsilon)
        if self.initial_policy is None:
            raise ValueError("initial_policy must be a policy, such as 'uniform', not None")

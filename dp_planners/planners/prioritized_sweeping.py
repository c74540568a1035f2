"""Prioritized sweeping: always back up the state whose value is furthest from its backup."""

from collections.abc import Iterator
from dataclasses import dataclass

from dp_envs.support.arrays import Floats
from dp_planners.numerics.priority import PriorityQueue
from dp_planners.planners.base import Planner, Task


@dataclass(frozen=True)
class PrioritizedSweeping(Planner):
    """Always backs up the state whose value would change most."""

    def steps(self, task: Task) -> Iterator[Floats]:
        """Each makes as many backups as `task` has states, and so counts as one sweep."""
        queue, values = PriorityQueue(task.bellman), task.values
        while True:
            values = queue.back_up(values, len(values))
            yield values

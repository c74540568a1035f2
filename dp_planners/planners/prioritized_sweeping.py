"""Prioritized sweeping: always back up the state whose value is furthest from its backup."""

from collections.abc import Iterator
from dataclasses import dataclass

from dp_envs.support.arrays import Floats
from dp_planners.bellman.priority import PriorityQueue
from dp_planners.planners.base import Planner, Task


@dataclass(frozen=True)
class PrioritizedSweeping(Planner):
    """Each step makes as many backups as there are states, and so counts as one sweep."""

    def steps(self, task: Task) -> Iterator[Floats]:
        queue, values = PriorityQueue(task.bellman), task.values
        while True:
            values = queue.back_up(values, len(values))
            yield values

"""A call of `solve`, ready to run."""

from typing import NamedTuple

from dp_envs import MDP
from dp_envs.support.arrays import Floats
from dp_planners.devices import DEVICES
from dp_planners.objectives import OBJECTIVES
from dp_planners.objectives.base import Request
from dp_planners.planners.base import Planner
from dp_planners.solving.driver import Run
from dp_planners.solving.solution import Solution


class Job(NamedTuple):
    mdp: MDP
    request: Request
    planner: Planner
    start: Floats
    max_iterations: int | None
    device: str

    def run(self) -> Run:
        kind = next(each for each in OBJECTIVES if each.suits(self.request))
        needs = kind.beyond_backups if self.planner.synchronous else type(self.planner).__name__
        objective = kind(self.request, DEVICES[self.device](needs))
        return Run(self.mdp, objective, self.planner, self.start, self.max_iterations)

    def solution(self) -> Solution:
        (solution,) = self.run().solutions(every_step=False)
        return solution

"""Exact planners for Gymnasium environments and any other finite MDP.

Importing this package also registers the environments of `dp_envs`.
"""

from dp_envs import MDP, InvalidModelError, TabularEnv
from dp_envs.threads import get_threads, set_threads
from dp_planners import testing
from dp_planners.agents.rollout import Episode, rollout
from dp_planners.bellman.operator import Backup, Bellman
from dp_planners.errors import NotConvergedError, UnboundedError
from dp_planners.planners.auto import Auto
from dp_planners.planners.base import Goal, Planner, Proposal, Task
from dp_planners.planners.generalized_policy_iteration import GeneralizedPolicyIteration
from dp_planners.planners.linear_program import LinearProgram
from dp_planners.planners.policy_evaluation import PolicyEvaluation
from dp_planners.planners.policy_iteration import PolicyIteration
from dp_planners.planners.prioritized_sweeping import PrioritizedSweeping
from dp_planners.planners.registry import planner_names
from dp_planners.planners.value_iteration import ValueIteration
from dp_planners.solving.api import evaluate, iterate, solve
from dp_planners.solving.solution import Solution

__all__ = [
    "MDP",
    "Auto",
    "Backup",
    "Bellman",
    "Episode",
    "GeneralizedPolicyIteration",
    "Goal",
    "InvalidModelError",
    "LinearProgram",
    "NotConvergedError",
    "Planner",
    "PolicyEvaluation",
    "PolicyIteration",
    "PrioritizedSweeping",
    "Proposal",
    "Solution",
    "TabularEnv",
    "Task",
    "UnboundedError",
    "ValueIteration",
    "evaluate",
    "get_threads",
    "iterate",
    "planner_names",
    "rollout",
    "set_threads",
    "solve",
    "testing",
]

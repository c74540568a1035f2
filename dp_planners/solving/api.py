"""`solve`, `iterate` and `evaluate`."""

from collections.abc import Iterator
from typing import Literal, TypedDict, Unpack

import gymnasium as gym
import numpy as np
from numpy.typing import ArrayLike

from dp_envs import MDP
from dp_envs.interop.environment import time_limit
from dp_envs.model import validation
from dp_envs.support import parameters
from dp_envs.support.arrays import Floats
from dp_planners.devices import DEVICES
from dp_planners.objectives.base import Request
from dp_planners.operators.models import bellman_of
from dp_planners.planners.auto import Auto, AutoEvaluation
from dp_planners.planners.base import Planner, PolicyLike
from dp_planners.planners.registry import as_planner
from dp_planners.proofs.accuracy import Accuracy
from dp_planners.solving.job import Job
from dp_planners.solving.long_limits import within_limit
from dp_planners.solving.policies import FORMS, as_seen_in, over_pairs, played_table
from dp_planners.solving.problems import Problem, as_mdp, make_env
from dp_planners.solving.solution import Solution


class Settings(TypedDict, total=False):
    """The keyword arguments of `solve`, for the calls that pass them on."""

    gamma: float | None
    tol: float | None
    horizon: int | None
    criterion: Literal["return", "average"]
    initial_values: ArrayLike | Solution | None
    max_iterations: int | None
    device: str


def solve(
    problem: Problem,
    planner: str | Planner = "auto",
    *,
    gamma: float | None = None,
    tol: float | None = None,
    horizon: int | None = None,
    criterion: Literal["return", "average"] = "return",
    initial_values: ArrayLike | Solution | None = None,
    max_iterations: int | None = None,
    device: str = "cpu",
) -> Solution:
    """The optimal values and policy, with a proven bound on their error.

    If neither you nor the environment gives a gamma, the default planner plans for what the
    environment pays within its time limit. Pass `gamma=1` to solve the table, with no limit.

    Args:
        problem: An environment, its id, an `MDP` or a `P` table.
        planner: A name from `planner_names()`, or a `Planner`.
        gamma: The discount. By default the problem's own, else 1.
        tol: The largest error allowed in any value. The default, 1e-6, is relaxed to at most
            1e-9 of the largest value where rounding puts it out of reach.
        horizon: Plan for exactly this many steps.
        criterion: The expected "return", or the "average" reward per step.
        initial_values: Where to start from; zero by default.
        max_iterations: Return after this many steps, converged or not.
        device: "cpu", or "cuda" for an NVIDIA GPU.

    Raises:
        NotConvergedError: The error cannot be brought within `tol`.
        UnboundedError: At gamma 1, some policy gains without end.
        ValueError: An input is refused.
    """
    problem = make_env(problem) if isinstance(problem, str) else problem
    job = _prepare(
        problem, planner, gamma, tol, horizon, criterion, initial_values, max_iterations, device
    )
    told = (gamma, job.mdp.gamma, horizon) != (None, None, None) or criterion != "return"
    limit = time_limit(problem) if isinstance(problem, gym.Env) else None
    if told or limit is None or type(job.planner) is not Auto:
        return job.solution()
    return within_limit(job, limit)


def iterate(
    problem: Problem, planner: str | Planner = "auto", **settings: Unpack[Settings]
) -> Iterator[Solution]:
    """Like `solve`, but yields an independent `Solution` after each sweep or improvement.

    It studies the table, and takes no notice of an environment's time limit.

    Args:
        problem: An environment, its id, an `MDP` or a `P` table.
        planner: A name from `planner_names()`, or a `Planner`.
        **settings: The keyword arguments of `solve`.
    """
    return _prepare(problem, planner, **settings).run().solutions(every_step=True)


def evaluate(
    problem: Problem,
    policy: PolicyLike,
    *,
    gamma: float | None = None,
    tol: float | None = None,
    horizon: int | None = None,
    device: str = "cpu",
) -> Solution:
    """The values of a given policy, with a proven bound on their error.

    Args:
        problem: An environment, its id, an `MDP` or a `P` table.
        policy: "uniform", an (S,) array of actions, an (S, A) array of probabilities, a
            `Solution`, a function of the observation, or an object with Stable-Baselines3's
            `predict`.
        gamma: The discount. By default the problem's own, else 1.
        tol: The largest error allowed in any value, as for `solve`.
        horizon: Count exactly this many steps.
        device: "cpu", or "cuda" for an NVIDIA GPU.
    """
    if policy is None:
        raise ValueError(f"a policy must be {FORMS}; not None")
    planner = AutoEvaluation(policy)
    return solve(problem, planner, gamma=gamma, tol=tol, horizon=horizon, device=device)


def solve_within(mdp: MDP, limit: int, gamma: float, policy: PolicyLike | None = None) -> Solution:
    """The best plan, or a `policy`'s values, for episodes that are cut off after `limit` steps."""
    planner = Auto() if policy is None else AutoEvaluation(policy)
    return within_limit(_prepare(mdp, planner, gamma), limit)


def discount(mdp: MDP, gamma: float | None) -> float:
    """The caller's gamma, else the model's own, else 1."""
    if gamma is not None:
        return parameters.probability("gamma", gamma)
    return 1.0 if mdp.gamma is None else mdp.gamma


def _prepare(
    problem: Problem,
    planner: str | Planner,
    gamma: float | None = None,
    tol: float | None = None,
    horizon: int | None = None,
    criterion: str = "return",
    initial_values: ArrayLike | Solution | None = None,
    max_iterations: int | None = None,
    device: str = "cpu",
) -> Job:
    planner = as_planner(planner)
    parameters.one_of("criterion", criterion, "return", "average")
    parameters.one_of("device", device, *DEVICES)
    accuracy = Accuracy() if tol is None else Accuracy(parameters.positive("tol", tol), False)
    if max_iterations is not None:
        max_iterations = parameters.integer("max_iterations", max_iterations, 1)
    if horizon is not None:
        horizon = parameters.integer("horizon", horizon, 1)
    if criterion == "average" and (horizon is not None or gamma not in (None, 1)):
        raise ValueError("criterion='average' takes neither a gamma nor a horizon")
    if horizon is not None and initial_values is not None:
        raise ValueError("a horizon is solved backwards from 0, and takes no initial_values")

    problem = make_env(problem) if isinstance(problem, str) else problem
    mdp, goal = as_mdp(problem), planner.goal
    start = _start(initial_values, mdp.n_states)
    bellman = bellman_of(mdp, 1.0 if criterion == "average" else discount(mdp, gamma))
    given, policy = goal.initial_policy if goal.policy is None else goal.policy, None
    if given is not None:
        table = played_table(as_seen_in(problem, given), mdp.action_mask, horizon)
        policy = over_pairs(table, mdp)
    request = Request(
        bellman,
        accuracy,
        criterion,
        horizon,
        policy,
        goal.policy is not None,
        goal.epsilon,
        goal.share_ties,
    )
    return Job(mdp, request, planner, start, max_iterations, device)


def _start(given: ArrayLike | Solution | None, n_states: int) -> Floats:
    if given is None:
        return np.zeros(n_states)
    values = given.values if isinstance(given, Solution) else given
    values = validation.as_floats("initial_values", values)
    validation.check_shape("initial_values", values, (n_states,))
    # An earlier solution may hold -inf, but which states are worth that is found afresh.
    values = np.where(values == -np.inf, 0.0, values)
    if not np.isfinite(values).all():
        state = np.isfinite(values).argmin()
        raise ValueError(f"initial_values must be finite, but state {state} has {values[state]}")
    return values

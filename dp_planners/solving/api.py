"""`solve`, `iterate` and `evaluate`."""

from collections.abc import Iterator
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from dp_envs import MDP
from dp_envs.model import validation
from dp_envs.support import parameters
from dp_envs.support.arrays import Floats
from dp_planners.bellman.cuda import open_device
from dp_planners.bellman.device import Device
from dp_planners.bellman.storage import bellman_of
from dp_planners.errors import DeviceError
from dp_planners.planners.auto import AutoEvaluation
from dp_planners.planners.base import Planner
from dp_planners.planners.registry import as_planner
from dp_planners.solving.average_reward import AverageReward
from dp_planners.solving.criterion import Criterion
from dp_planners.solving.driver import DEFAULT_TOL, Run
from dp_planners.solving.expected_return import ExpectedReturn
from dp_planners.solving.finite_horizon import FiniteHorizon
from dp_planners.solving.policies import FORMS, as_seen_in
from dp_planners.solving.problems import as_mdp, make_env
from dp_planners.solving.solution import Solution


def solve(
    problem: Any,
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
    run = _prepare(
        problem, planner, gamma, tol, horizon, criterion, initial_values, max_iterations, device
    )
    (solution,) = run.solutions(every_step=False)
    return solution


def iterate(
    problem: Any,
    planner: str | Planner = "auto",
    *,
    gamma: float | None = None,
    tol: float | None = None,
    horizon: int | None = None,
    criterion: Literal["return", "average"] = "return",
    initial_values: ArrayLike | Solution | None = None,
    max_iterations: int | None = None,
    device: str = "cpu",
) -> Iterator[Solution]:
    """Like `solve`, but yields an independent `Solution` after each sweep or improvement."""
    run = _prepare(
        problem, planner, gamma, tol, horizon, criterion, initial_values, max_iterations, device
    )
    return run.solutions(every_step=True)


def evaluate(
    problem: Any,
    policy: Any,
    *,
    gamma: float | None = None,
    tol: float | None = None,
    horizon: int | None = None,
    device: str = "cpu",
) -> Solution:
    """The values of a given policy, with a proven bound on their error.

    `policy` is "uniform", an (S,) array of actions, an (S, A) array of probabilities, a
    `Solution`, a function of the observation, or an object with Stable-Baselines3's `predict`.
    """
    if policy is None:
        raise ValueError(f"a policy must be {FORMS}; not None")
    planner = AutoEvaluation(policy)
    return solve(problem, planner, gamma=gamma, tol=tol, horizon=horizon, device=device)


def discount(mdp: MDP, gamma: float | None) -> float:
    """The caller's gamma, else the model's own, else 1."""
    if gamma is not None:
        return parameters.probability("gamma", gamma)
    return 1.0 if mdp.gamma is None else mdp.gamma


def _prepare(
    problem: Any,
    planner: str | Planner,
    gamma: float | None,
    tol: float | None,
    horizon: int | None,
    criterion: str,
    initial_values: ArrayLike | Solution | None,
    max_iterations: int | None,
    device: str,
) -> Run:
    planner = as_planner(planner)
    parameters.one_of("criterion", criterion, "return", "average")
    parameters.one_of("device", device, "cpu", "cuda")
    accuracy = DEFAULT_TOL if tol is None else parameters.positive("tol", tol)
    if max_iterations is not None:
        max_iterations = parameters.integer("max_iterations", max_iterations, 1)
    if criterion == "average" and (horizon is not None or gamma not in (None, 1)):
        raise ValueError("criterion='average' takes neither a gamma nor a horizon")
    if horizon is not None and initial_values is not None:
        raise ValueError("a horizon is solved backwards from 0, and takes no initial_values")

    place = Device() if device == "cpu" else _gpu_for(planner, criterion)

    problem = make_env(problem) if isinstance(problem, str) else problem
    mdp = as_mdp(problem)
    start = _start(initial_values, mdp.n_states)
    bellman = bellman_of(mdp, 1.0 if criterion == "average" else discount(mdp, gamma))
    goal = planner.goal._replace(
        policy=as_seen_in(problem, planner.goal.policy),
        initial_policy=as_seen_in(problem, planner.goal.initial_policy),
    )
    judge: Criterion
    if criterion == "average":
        judge = AverageReward(mdp, bellman, goal, accuracy, place)
    elif horizon is not None:
        planner.check_horizon()
        steps = parameters.integer("horizon", horizon, 1)
        judge = FiniteHorizon(mdp, bellman, goal, accuracy, place, steps)
    else:
        judge = ExpectedReturn(mdp, bellman, goal, accuracy, place)
    return Run(judge, planner, start, tol is None, max_iterations)


def _gpu_for(planner: Planner, criterion: str) -> Device:
    if criterion == "average":
        raise DeviceError("criterion='average' cannot run on device='cuda': use device='cpu'")
    if not planner.synchronous:
        raise DeviceError(
            f"{type(planner).__name__} cannot run on device='cuda', which makes synchronous "
            "sweeps on V alone: use auto, modified_policy_iteration, or value_iteration without "
            "in_place, on and order"
        )
    return open_device()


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

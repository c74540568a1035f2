"""The numbers that one table or picture shows, and how they are worded."""

from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Self

import numpy as np

from dp_envs import MDP
from dp_envs.narration import counted
from dp_envs.support.arrays import Flags, Floats
from dp_planners.solving.api import solve
from dp_planners.solving.solution import Solution

_NEGLIGIBLE_SHARE = 1e-3
_MOST_STATES_TO_SOLVE_AGAIN = 2500


@dataclass(frozen=True, eq=False)
class Sheet:
    """A solution at one time step, or the zeros before the first sweep."""

    values: Floats
    q_values: Floats
    best: Flags
    legal: Flags
    next_values: Floats
    """What a backup reads: `values`, or with a horizon those of the next time step."""

    @classmethod
    def of(cls, solution: Solution, t: int = 0) -> Self:
        values, q, best = solution.values, solution.q_values, solution.greedy_actions
        legal = solution.mdp.action_mask
        if solution.horizon is None:
            return cls(
                values, q, _true_ties(solution) if solution.converged else best, legal, values
            )
        later = values[t + 1] if t + 1 < solution.horizon else np.zeros_like(values[t])
        return cls(values[t], q[t], best[t], legal, later)

    @classmethod
    def as_played(cls, solution: Solution, t: int = 0) -> Self:
        """For a given policy, `best` marks what it does, and not what would be better."""
        sheet = cls.of(solution, t)
        if not solution.evaluated:
            return sheet
        chances = solution.action_probabilities
        return replace(sheet, best=(chances if solution.horizon is None else chances[t]) > 0)

    @classmethod
    def blank(cls, mdp: MDP) -> Self:
        zeros, legal = np.zeros(mdp.n_states), mdp.action_mask
        return cls(zeros, np.where(legal, 0.0, -np.inf), legal, legal, zeros)


@lru_cache(maxsize=1)
def _true_ties(solution: Solution) -> Flags:
    """The last of the error may split a tie, or hide a small lead. A finer solve tells which."""
    plain = solution.deterministic and not solution.evaluated and solution.gain is None
    small = solution.mdp.n_states <= _MOST_STATES_TO_SOLVE_AGAIN
    if plain and small and (solution.optimal_actions != solution.greedy_actions).any():
        finer = solve(
            solution.mdp,
            gamma=solution.gamma,
            tol=1e-10,
            initial_values=solution,
            max_iterations=50,
        )
        solution = min(solution, finer, key=lambda each: each.error_bound)
    # Where the bound is as large as the value, as far from any reward, it rules nothing out.
    sharp = solution.error_bound <= _NEGLIGIBLE_SHARE * np.abs(solution.values)
    return solution.greedy_actions | (solution.optimal_actions & sharp[:, None])


def start_value(solution: Solution) -> float:
    start = solution.mdp.start
    return float(start[start > 0] @ solution.at_start(solution.values)[start > 0])


def criterion_words(solution: Solution) -> str:
    if solution.gain is not None:
        return f"average reward {solution.gain:.6g} a step"
    horizon = "" if solution.horizon is None else f", horizon {solution.horizon:,}"
    return f"gamma {solution.gamma:.12g}{horizon}"


def method_words(solution: Solution) -> str:
    return f"{'A given policy, valued' if solution.evaluated else 'Planned'} by {solution.method}"


def effort_words(solution: Solution) -> str:
    sweeps = counted(solution.sweeps, "sweep")
    if solution.sweeps == solution.iterations:
        return sweeps
    return f"{counted(solution.iterations, 'step')}, {sweeps}"


def progress_words(solution: Solution) -> str:
    ending = ", converged" if solution.converged else ""
    return f"{effort_words(solution)}, error bound {solution.error_bound:.2g}{ending}"


def short(number: float, characters: int = 6) -> str:
    """The number with as many decimals, up to three, as fit."""
    for decimals in (3, 2, 1, 0):
        if len(text := f"{number:z.{decimals}f}") <= characters:
            return text
    return text if abs(number) < 1e5 else f"{number:.1e}".replace("e+0", "e").replace("e+", "e")

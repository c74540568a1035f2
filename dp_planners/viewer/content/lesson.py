"""A run of a planner, in the steps that a lecture goes through."""

from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from itertools import islice

import numpy as np

from dp_envs import MDP
from dp_envs.narration.wording import counted
from dp_planners.errors import NotConvergedError
from dp_planners.planners.base import Planner, PolicyLike
from dp_planners.planners.policy_evaluation import PolicyEvaluation
from dp_planners.planners.policy_iteration import PolicyIteration
from dp_planners.solving.api import Settings, iterate
from dp_planners.solving.solution import Solution
from dp_planners.viewer.content.sheet import Sheet, progress_words

_MOST_STATES_SWEPT, _MOST_SWEEPS = 2500, 300


class Step:
    """`words` say where the run is. `to_improvement` is above 0 only within an evaluation."""

    def __init__(self, solution: Solution, words: str = "", to_improvement: int = 0) -> None:
        self.solution, self.to_improvement = solution, to_improvement
        self.words = words or progress_words(solution)

    @cached_property
    def sheet(self) -> Sheet:
        return (Sheet.as_played if self.to_improvement else Sheet.of)(self.solution)

    @property
    def is_last(self) -> bool:
        return self.solution.converged and not self.to_improvement


def lesson(mdp: MDP, planner: Planner, settings: Settings) -> Iterator[Step]:
    """The steps of `iterate`. Before each of policy iteration's come its evaluation's sweeps."""
    steps = iterate(mdp, planner, **settings)
    if not isinstance(planner, PolicyIteration):
        yield from map(Step, steps)
        return
    policy: PolicyLike | None = planner.initial_policy
    own, number, last = settings.copy(), 0, None
    own.pop("max_iterations", None)
    for solution in steps:
        if policy is not None:
            sweeps = _evaluation(mdp, planner, policy, own)
            for count, sweep in enumerate(sweeps):
                words = f"Policy {number}: evaluation sweep {count + 1}"
                yield Step(sweep, words, len(sweeps) - count)
            last = sweeps[-1].action_probabilities if sweeps else last
            done = "" if 0 < len(sweeps) < _MOST_SWEEPS else "evaluated in full and "
        improved = solution.action_probabilities
        changed = None if last is None else int((~np.isclose(improved, last)).any(axis=-1).sum())
        if solution.converged or changed == 0:
            ending = ", converged" if solution.converged else ""
            words = f"Policy {number} is stable, error bound {solution.error_bound:.2g}{ending}"
        else:
            where = "" if changed is None else f" in {counted(changed, 'state')}"
            words, number = f"Policy {number} {done}improved{where}", number + 1
        yield Step(solution, words)
        policy, last = None if changed == 0 else improved, improved
        own["initial_values"] = solution


def _evaluation(
    mdp: MDP, planner: PolicyIteration, policy: PolicyLike, settings: Settings
) -> list[Solution]:
    """No sweeps, where they would take too long or cannot be made."""
    plain = not settings.get("horizon") and settings.get("criterion") != "average"
    if plain and mdp.n_states <= _MOST_STATES_SWEPT:
        options = {"in_place": planner.in_place, "on": planner.on, "theta": planner.theta}
        # At gamma 1 a policy may have no finite values. The planner itself copes with that.
        with suppress(ValueError, NotConvergedError):
            sweeper = PolicyEvaluation(policy, **options)  # type: ignore[arg-type]
            return list(islice(iterate(mdp, sweeper, **settings), _MOST_SWEEPS))
    return []

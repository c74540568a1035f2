"""What becomes of a policy that takes an illegal action."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from dp_envs import MDP
from dp_envs.support.arrays import Flags
from dp_planners.operators.timetable import Timetable


def defined_actions(problem: object, mdp: MDP) -> Flags:
    """Shape (S, A): the legal actions, and the illegal ones whose outcome the problem states."""
    defined = mdp.action_mask.copy()
    if getattr(getattr(problem, "unwrapped", None), "strict", False) is not True:
        defined.ravel()[mdp.table.illegal_cells] = True
    return defined


def model_played_by(table: NDArray[Any] | Timetable, problem: object, mdp: MDP) -> MDP:
    """The model with no mask, if the policy's `table` takes illegal actions that `step` defines."""
    if not len(mdp.table.illegal_cells):
        return mdp
    taken = np.zeros_like(mdp.action_mask)
    if isinstance(table, Timetable):
        taken[table.states, table.choices] = True
    elif table.dtype.kind == "f":
        taken |= (table > 0).reshape(-1, *taken.shape).any(axis=0)
    else:
        taken[np.arange(mdp.n_states), table] = True

    def keeps_to(allowed: Flags) -> bool:
        return all(map(mdp.table.is_over, np.flatnonzero((taken & ~allowed).any(axis=1)).tolist()))

    if keeps_to(mdp.action_mask) or not keeps_to(defined_actions(problem, mdp)):
        return mdp
    return mdp.unmasked()

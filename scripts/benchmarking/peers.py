"""The peers, each asked for an error of `TOL` in its own terms, with no cap on its iterations."""

import time
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

import dp_planners as dp
from benchmarking.models import Pairs

TOL = 1e-6


class Timed(NamedTuple):
    values: Any
    load: float
    solve: float

    @property
    def total(self) -> float:
        return self.load + self.solve


def timed(load: Any, solve: Any) -> Timed:
    start = time.perf_counter()
    model = load()
    loaded = time.perf_counter()
    values = solve(model)
    return Timed(values, loaded - start, time.perf_counter() - loaded)


def ours(model: Pairs, gamma: float, planner: str = "auto", copy: bool = False) -> Timed:
    return timed(
        lambda: dp.MDP.from_pairs(*model, copy=copy),
        lambda mdp: dp.solve(mdp, planner, gamma=gamma, tol=TOL).values,
    )


def peer(setting: str, model: Pairs, gamma: float) -> Timed:
    """A setting is "QuantEcon METHOD [dense] [k=SWEEPS]" or "Storm discounted|topological"."""
    name, method, *flags = setting.split()
    if name == "Storm":
        return _storm(model, gamma, method)
    from quantecon.markov import DiscreteDP

    sweeps = next((int(flag[2:]) for flag in flags if flag.startswith("k=")), 20)
    # Its iterative methods promise epsilon / 2. Its exact ones can cycle, so keep their cap.
    options = {
        "epsilon": 2 * TOL,
        "k": sweeps,
        "max_iter": None if method in ("pi", "lp") else 10**7,
    }

    def load() -> Any:
        matrix = model.transitions.toarray() if "dense" in flags else model.transitions
        return DiscreteDP(model.rewards, matrix, gamma, model.states, model.actions)

    return timed(load, lambda problem: problem.solve(method, **options).v)


def _storm(model: Pairs, gamma: float, method: str) -> Timed:
    import stormpy
    from stormpy.environments import MinMaxMethod

    n_rows, n_states = model.transitions.shape
    settings = stormpy.Environment()
    solver = settings.solver().min_max()
    solver.relative_termination_criterion = False
    if method == "discounted":
        solver.precision, shift = stormpy.Rational(TOL), 0.0
        formula = f"Rmax=? [Cdiscount={gamma}]"
    else:
        # As a total reward: each row leaks 1 - gamma to a sink, and no reward is negative.
        solver.precision, shift = (
            stormpy.Rational(TOL * (1 - gamma) / gamma),
            min(model.rewards.min(), 0),
        )
        solver.method, formula = MinMaxMethod.TOPOLOGICAL, 'Rmax=? [F "sink"]'

    def load() -> Any:
        matrix, rewards = model.transitions, model.rewards
        groups = model.states.searchsorted(np.arange(n_states))
        if method != "discounted":
            leaks = sp.csr_matrix(np.full((n_rows, 1), 1 - gamma))
            sink = sp.csr_matrix(([1.0], [n_states], [0, 1]))
            matrix = sp.vstack((sp.hstack((gamma * matrix, leaks), "csr"), sink), "csr")
            rewards, groups = np.append(rewards - shift, 0), np.append(groups, n_rows)
        return _storm_model(matrix, rewards, groups), stormpy.parse_properties(formula)[0]

    def solve(loaded: Any) -> Any:
        result = stormpy.model_checking(*loaded, only_initial_states=False, environment=settings)
        return np.array(result.get_value_vector())[:n_states] + shift / (1 - gamma)

    return timed(load, solve)


def _storm_model(matrix: Any, rewards: Any, groups: Any) -> Any:
    from stormpy import datastructures, models

    n_rows, n_states = matrix.shape
    builder = datastructures.SparseMatrixBuilder[float](
        rows=n_rows,
        columns=n_states,
        entries=matrix.nnz,
        has_custom_row_grouping=True,
        row_groups=n_states,
    )
    entries = matrix.tocoo().row, matrix.indices, matrix.data, groups
    builder.add_next_values(*(each.tolist() for each in entries))
    labels = models.StateLabeling(n_states)
    for label, state in ("init", 0), ("sink", n_states - 1):
        labels.add_label(label)
        labels.add_label_to_state(label, state)
    paid = models.SparseRewardModel[float](optional_state_action_reward_vector=rewards.tolist())
    parts = models.SparseModelComponents[float](builder.build(), labels, {"": paid})
    return models.SparseMdp[float](parts)

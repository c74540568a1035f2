"""The average reward, on random small models, against exact fractions."""

import math

import numpy as np
import oracle
import pytest

import dp_planners as dp

SEEDS = range(60)
pytestmark = pytest.mark.usefixtures("either_path")


@pytest.mark.parametrize("planner", ["auto", "value_iteration", "policy_iteration"])
@pytest.mark.parametrize("seed", SEEDS)
def test_average_reward(seed, planner):
    table = oracle.random_table(np.random.default_rng(6000 + seed), ending=0)
    classes = {
        states
        for policy in oracle.policies(table)
        for states in oracle.closed_classes(oracle.chain(table, policy)[0])
    }
    everywhere = oracle.reach(oracle.chain(table, [[1] * len(each) for each in table])[0])
    if not all(a[0] in everywhere[b[0]] for a in classes for b in classes):
        with pytest.raises(ValueError, match="multichain"):
            dp.solve(table, planner, criterion="average")
        return
    solution = dp.solve(table, planner, criterion="average")
    best = max(max(oracle.gains(table, policy)) for policy in oracle.policies(table))
    assert oracle.error([solution.gain], [best]) <= solution.error_bound <= 1e-6
    assert min(oracle.gains(table, solution.policy.tolist())) >= best - 3 * solution.error_bound
    assert math.isclose(
        np.abs(solution.q_values.max(axis=1) - solution.values).max(), 0, abs_tol=2e-6
    )

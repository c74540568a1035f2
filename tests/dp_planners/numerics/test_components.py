"""Gamma 1 on models with many strong components and end components, against SciPy's LP."""

import numpy as np
import pytest
import scipy.sparse as sp
from scipy.optimize import linprog
from scipy.sparse.linalg import spsolve

import dp_planners as dp
from dp_envs import MDP


def clusters(seed):
    """Clusters of 1 to 600 states. Moves stay in one or lead to an earlier one; the first ends."""
    rng = np.random.default_rng(seed)
    sizes = np.r_[8, rng.permutation([1] * 2500 + [2, 3, 7, 30] * 20 + [350, 600])]
    first, size = (np.cumsum(sizes) - sizes).repeat(sizes), sizes.repeat(sizes)
    shape = len(first), 3, 3
    nearby = np.arange(len(first))[:, None, None] + rng.integers(-3, 4, shape)
    within = first[:, None, None] + (nearby - first[:, None, None]) % size[:, None, None]
    leaves = rng.random(shape) < np.where(size > 100, 0.003, 0.3)[:, None, None]
    leaves[:, 0, 0] |= np.arange(len(first)) % 50 == 0
    leaves[first == np.arange(len(first)), 0, 0] = True
    targets = np.where(leaves, (rng.random(shape) * first[:, None, None]).astype(int), within)
    # Stepping down always leads out in the end, so no state is doomed.
    targets[:, 0, 1] = np.maximum(np.arange(len(first)) - 1, 0)
    order = rng.permutation(len(first))
    chances = rng.dirichlet([4, 4, 4], shape[:2])
    return chances[order], order.argsort()[targets[order]], targets[order] < 8, targets[order] < 4


def matrix_of(chances, targets, ends):
    rows = np.arange(chances[..., 0].size).repeat(chances.shape[-1])
    shape = rows[-1] + 1, len(chances)
    return sp.csr_array(((chances * ~ends).ravel(), (rows, targets.ravel())), shape)


def by_linear_program(chances, targets, rewards, ends):
    n_states, n_actions, _ = targets.shape
    own = sp.kron(sp.eye(n_states), np.ones((n_actions, 1)))
    paid = (chances * rewards).sum(axis=2).ravel()
    bounds = 0 if paid.min() >= 0 else None, None
    left = matrix_of(chances, targets, ends) - own
    return linprog(np.ones(n_states), left, -paid, bounds=bounds, method="highs-ipm").x


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("question", ["probability", "cost"])
def test_clusters(question, seed):
    chances, targets, ends, wins = clusters(seed)
    costs = np.random.default_rng(seed).uniform(0.5, 2, targets.shape)
    rewards = 1.0 * wins if question == "probability" else -costs
    plan = dp.solve(MDP.from_outcomes(chances, targets, rewards, ends))
    assert "strong components" in plan.method
    assert plan.values == pytest.approx(by_linear_program(chances, targets, rewards, ends), 1e-5)

    taken = np.arange(len(chances)), plan.policy
    chain = matrix_of(*(each[taken][:, None] for each in (chances, targets, ends)))
    paid = (chances * rewards)[taken].sum(axis=1)
    earned = spsolve(sp.csc_array(sp.eye(len(paid)) - chain), paid)
    assert np.abs(earned - plan.values).max() <= 2 * plan.error_bound + 1e-9


@pytest.mark.parametrize("rungs", [6, 3000])
def test_a_ladder_of_end_components(rungs):
    """Changing sides is free, and a fair bet moves one rung: the gambler's ruin, twice over."""
    rung, side = np.divmod(np.arange(2 * rungs), 2)
    targets = np.empty((2 * rungs, 2, 2), int)
    targets[:, 0] = (2 * rung + 1 - side)[:, None]
    targets[:, 1] = 2 * (rung[:, None] + [-1, 1]).clip(0, rungs - 1) + side[:, None]
    wins, loses = np.zeros((2, *targets.shape), bool)
    wins[-2:, 1, 1] = loses[:2, 1, 0] = True
    plan = dp.solve(MDP.from_outcomes(0.5, targets, 1.0 * wins, wins | loses))
    assert (np.abs(plan.values - (rung + 1) / (rungs + 1)) <= plan.error_bounds + 1e-15).all()
    assert plan.policy.reshape(rungs, 2).any(axis=1).all()

"""The promise, on random small models, against exact fractions."""

import numpy as np
import oracle
import pytest

import dp_planners as dp

PLANNERS = [
    *dp.planner_names(),
    dp.ValueIteration(on="q"),
    dp.ValueIteration(in_place=False),
    dp.PolicyIteration(ties="share", in_place=False),
    dp.PolicyIteration(on="q"),
]
SEEDS = range(60)
pytestmark = pytest.mark.usefixtures("either_path")


def truth_or_none(find):
    try:
        return find()
    except (oracle.Gains, oracle.Cancels):
        return None


def check(solution, true, table, gamma):
    assert solution.converged
    assert oracle.error(solution.values, true) <= solution.error_bound <= 1e-6
    earned = oracle.policy_values(table, solution.action_probabilities.tolist(), gamma)
    assert oracle.error(solution.values, earned) <= 2 * solution.error_bound


@pytest.mark.parametrize("gamma", [0.0, 0.6, 0.97, 1.0])
@pytest.mark.parametrize("seed", SEEDS)
def test_every_planner_is_right_or_refuses(seed, gamma):
    rng = np.random.default_rng(seed)
    table = oracle.random_table(rng)
    true = truth_or_none(lambda: oracle.optimal_values(table, gamma))
    scale = max(abs(outcome[2]) for actions in table for row in actions for outcome in row) or 1
    for planner in PLANNERS if gamma == 1 else PLANNERS[seed % 3 :: 3]:
        start = rng.normal(0, 30 * scale, len(table)) * rng.integers(2)
        if true is None:
            with pytest.raises(dp.UnboundedError, match=r"state \d"):
                dp.solve(table, planner, gamma=gamma, initial_values=start)
            continue
        solution = dp.solve(table, planner, gamma=gamma, initial_values=start)
        check(solution, true, table, gamma)
        for state, row in enumerate(oracle.q_values(table, true, gamma)):
            found = solution.q_values[state, : len(row)]
            assert oracle.error(found, row) <= solution.error_bound + 1e-10
            assert all(
                solution.optimal_actions[state, a] for a, q in enumerate(row) if q == max(row)
            )


@pytest.mark.parametrize("gamma", [0.9, 1.0])
@pytest.mark.parametrize("seed", SEEDS)
def test_every_snapshot_has_a_true_bound(seed, gamma):
    rng = np.random.default_rng(1000 + seed)
    table = oracle.random_table(rng)
    while (true := truth_or_none(lambda: oracle.optimal_values(table, gamma))) is None:  # noqa: B023
        table = oracle.random_table(rng)
    start = rng.normal(0, 5, len(table))
    planner = PLANNERS[seed % len(PLANNERS)]
    for step in dp.iterate(table, planner, gamma=gamma, initial_values=start, max_iterations=12):
        assert oracle.error(step.values, true) <= step.error_bound
        assert step.mdp.action_mask[np.arange(len(table)), step.policy].all()


@pytest.mark.parametrize("gamma", [0.9, 1.0])
@pytest.mark.parametrize("seed", SEEDS)
def test_evaluation(seed, gamma):
    rng = np.random.default_rng(2000 + seed)
    table = oracle.random_table(rng)
    mask = dp.MDP.from_table(table).action_mask
    weights = rng.integers(0, 2, mask.shape) * mask
    weights[:, 0] |= ~weights.any(axis=1)
    policy = weights / weights.sum(axis=1, keepdims=True)
    true = truth_or_none(lambda: oracle.policy_values(table, weights.tolist(), gamma))
    start = rng.normal(0, 5, len(table))
    for planner in None, dp.PolicyEvaluation(policy), dp.PolicyEvaluation(policy, on="q"):
        try:
            if planner is None:
                solution = dp.evaluate(table, policy, gamma=gamma)
            else:
                solution = dp.solve(table, planner, gamma=gamma, initial_values=start)
        except dp.UnboundedError:
            assert true is None
        else:
            check(solution, true, table, gamma)


@pytest.mark.parametrize("gamma", [0.9, 1.0])
@pytest.mark.parametrize("seed", SEEDS)
def test_epsilon_finds_the_best_soft_policy(seed, gamma):
    table = oracle.random_table(np.random.default_rng(3000 + seed))
    true = truth_or_none(lambda: oracle.optimal_values(table, gamma, epsilon=0.25))
    try:
        solution = dp.solve(table, dp.PolicyIteration(epsilon=0.25), gamma=gamma)
    except dp.UnboundedError:
        assert true is None
    else:
        check(solution, true, table, gamma)


@pytest.mark.parametrize("seed", SEEDS)
def test_gamma_within_rounding_of_one(seed):
    table, gamma = oracle.random_table(np.random.default_rng(4000 + seed)), 1 - 1e-10
    true = oracle.optimal_values(table, gamma)
    solution = dp.solve(table, gamma=gamma)
    assert oracle.error(solution.values, true) <= solution.error_bound
    assert solution.error_bound <= max(1e-6, 1e-9 * max(map(abs, true)) * 1.001)
    earned = oracle.policy_values(table, solution.policy.tolist(), gamma)
    assert oracle.error(solution.values, earned) <= 2 * solution.error_bound


@pytest.mark.parametrize("seed", SEEDS)
def test_horizon(seed):
    table, gamma = oracle.random_table(np.random.default_rng(5000 + seed)), [0.9, 1][seed % 2]
    solution = dp.solve(table, gamma=gamma, horizon=6)
    earned = dp.evaluate(table, solution, gamma=gamma, horizon=6)
    for t, true in enumerate(oracle.horizon_values(table, gamma, 6)):
        assert oracle.error(solution.values[t], true) <= solution.error_bound <= 1e-6
        assert oracle.error(earned.values[t], true) <= 3 * solution.error_bound

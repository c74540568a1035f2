"""The average reward on small models, multichain ones included, against exact fractions."""

from fractions import Fraction

import long_run_oracle as exact
import numpy as np
import oracle
import pytest

import dp_planners as dp
from dp_planners.planners.auto import AutoEvaluation


class HalfSteps(dp.Planner):
    def steps(self, task):
        raise NotImplementedError

    def average_steps(self, task):
        bias = task.values
        while True:
            bias = (bias + task.target.backup(bias).values) / 2
            yield bias - bias[0]


PLANNERS = ["auto", "value_iteration", "policy_iteration"]
SEEDS = range(25)
pytestmark = pytest.mark.usefixtures("either_path")


def solve(table, planner="auto", **options):
    return dp.solve(table, planner, criterion="average", **options)


def table_of(seed):
    return exact.random_table(np.random.default_rng(6000 + seed))


def scaled(table, factor):
    return [[[(p, t, r * factor, end) for p, t, r, end in row] for row in rows] for rows in table]


def check_bounds(solution, true):
    for gain, best, bound in zip(solution.gains, true, solution.error_bounds, strict=True):
        assert abs(Fraction(gain) - best) <= bound


def check(solution, table, true):
    assert solution.converged
    check_bounds(solution, true)
    policy = solution.action_probabilities.tolist()
    size = max(abs(outcome[2]) for rows in table for row in rows for outcome in row)
    earned, scales = exact.gains(table, policy), exact.scales(table, policy)
    for state, (scale, bound) in enumerate(zip(scales, solution.error_bounds, strict=True)):
        assert earned[state] >= Fraction(solution.gains[state]) - 2 * Fraction(bound)
        allowed = max(min(1e-6, 1e-6 * scale), 1e-9 * scale) if scale else 1e-12 * size
        assert bound <= allowed + 1e-300
    assert oracle.error(solution.values, exact.bias(table, policy)) <= 1e-9 * size


@pytest.mark.parametrize("planner", [*PLANNERS, HalfSteps(), dp.PolicyIteration(ties="share")])
@pytest.mark.parametrize("seed", SEEDS)
def test_the_best_gains_and_a_policy_that_earns_them(seed, planner):
    table = table_of(seed)
    start = np.random.default_rng(seed).normal(0, 5, len(table)) * (seed % 2)
    check(solve(table, planner, initial_values=start), table, exact.best_gains(table))


@pytest.mark.parametrize("seed", SEEDS)
def test_the_solution_meets_both_bellman_equations(seed):
    table = table_of(100 + seed)
    solution = solve(table)
    gains = exact.best_gains(table)
    for state, row in enumerate(oracle.q_values(scaled(table, 0), gains, 1)):
        keeping = [after == gains[state] for after in row]
        best = solution.q_values[state, : len(row)][keeping].max()
        assert best == pytest.approx(solution.values[state], abs=2e-6)
        assert not solution.optimal_actions[state, : len(row)][np.logical_not(keeping)].any()
        assert solution.optimal_actions[state, solution.policy[state]]


@pytest.mark.parametrize("seed", SEEDS)
def test_every_snapshot_has_a_true_bound(seed):
    table = table_of(200 + seed)
    true, start = exact.best_gains(table), np.random.default_rng(seed).normal(0, 5, len(table))
    options = {"criterion": "average", "initial_values": start, "max_iterations": 5}
    for step in dp.iterate(table, PLANNERS[seed % 3], **options):
        check_bounds(step, true)
        assert np.isfinite(step.values).all()


@pytest.mark.parametrize("planner", [AutoEvaluation, dp.PolicyEvaluation])
@pytest.mark.parametrize("seed", SEEDS)
def test_a_given_policy(seed, planner):
    table = table_of(300 + seed)
    mask = dp.MDP.from_table(table).action_mask
    weights = np.random.default_rng(seed).integers(0, 2, mask.shape) * mask
    weights[:, 0] |= ~weights.any(axis=1)
    solution = solve(table, planner(weights / weights.sum(axis=1, keepdims=True)))
    check(solution, table, exact.gains(table, weights.tolist()))
    assert solution.optimal_actions[solution.greedy_actions].all()


@pytest.mark.parametrize("seed", SEEDS)
def test_the_best_soft_policy(seed):
    table = table_of(400 + seed)
    check(solve(table, dp.PolicyIteration(epsilon=0.25)), table, exact.best_gains(table, 0.25))


@pytest.mark.parametrize("seed", SEEDS)
def test_the_unit_of_reward_does_not_matter(seed):
    table, planner = table_of(500 + seed), PLANNERS[seed % 3]
    policy = solve(table, planner).policy.tolist()
    for factor in 1e-12, 1e12:
        other = scaled(table, factor)
        solution = solve(other, planner)
        check(solution, other, exact.best_gains(other))
        assert solution.policy.tolist() == policy


@pytest.mark.parametrize("trap", ["an action", "a detour", "a closed state", "a source"])
@pytest.mark.parametrize("seed", range(10))
def test_a_penalty_that_the_plan_never_meets_changes_nothing(seed, trap):
    table, planner = table_of(600 + seed), PLANNERS[seed % 3]
    plain, n = solve(table, planner), len(table)
    table.append([[(1.0, n if trap == "a closed state" else 0, -1e15 / 3, False)]])
    if trap == "an action":
        table[0].append([(1.0, 0, -1e15, False)])
    elif trap != "a source":
        table[0].append([(0.3, n, 0.0, False), (0.7, 0, 0.0, False)])
    solution = solve(table, planner)
    check_bounds(solution, exact.best_gains(table))
    assert solution.policy[:n].tolist() == plain.policy.tolist()
    assert solution.gains[:n] == pytest.approx(plain.gains, rel=2e-6, abs=1e-12)
    assert solution.error_bounds[:n].max() <= 1e-6


@pytest.mark.parametrize("planner", PLANNERS)
def test_a_rare_failure_keeps_its_digits(planner):
    table = [[[(1 - 1e-13, 0, 0, False), (1e-13, 1, 0, False)]], [[(1, 0, -1, False)]]]
    check(solve(table, planner), table, exact.best_gains(table))


@pytest.mark.parametrize("planner", PLANNERS)
@pytest.mark.parametrize("leak", [1e-6, 1e-12])
def test_regions_that_are_seldom_left(leak, planner):
    def row(state, pay, chance):
        return [(1 - chance, state ^ 1, pay, False), (chance, state ^ 2, pay, False)]

    table = [[row(s, s + 0.1, leak), row(s, s - 0.3, 3 * leak)] for s in range(4)]
    solution = solve(table, planner)
    check_bounds(solution, exact.best_gains(table))
    assert solution.error_bound <= 1e-6
    assert solution.policy.tolist() == [1, 1, 0, 0]


@pytest.mark.parametrize("planner", PLANNERS)
def test_no_prize_on_the_way_makes_up_for_a_lower_gain(planner):
    stay, leak = [(1, 0, 1, False)], [(1 - 1e-14, 0, 5, False), (1e-14, 1, 5, False)]
    table = [[leak, [(1, 1, 1e15, False)], stay], [[(1, 1, 0.999, False)]]]
    solution = solve(table, planner)
    assert solution.policy.tolist() == [2, 0]
    assert solution.gains == pytest.approx([1, 0.999], abs=1e-6)


def test_a_given_tol_is_absolute():
    table = scaled([[[(0.3, 0, 1, False), (0.7, 1, 2, False)]], [[(1, 0, 4, False)]]], 1e12)
    assert solve(table).converged
    with pytest.raises(dp.NotConvergedError, match="Rounding"):
        solve(table, tol=1e-9)


def test_a_plugin_that_fails_is_not_covered_for():
    class Idle(HalfSteps):
        def average_steps(self, task):
            yield task.values

    with pytest.raises(dp.NotConvergedError):
        solve([[[(1, 1, 0, False)]], [[(1, 0, 2, False)]]], Idle())

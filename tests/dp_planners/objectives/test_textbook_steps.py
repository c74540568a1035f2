"""A named planner's steps are a plain loop's, on the caller's own table, at gamma 1 too."""

from itertools import islice

import gymnasium as gym
import numpy as np
import oracle
import pytest

import dp_planners as dp

STEPS = 6
pytestmark = pytest.mark.usefixtures("either_path")


def table_of(env_id, **settings):
    P = gym.make(env_id, **settings).unwrapped.P
    return [[P[state][action] for action in range(4)] for state in range(len(P))]


TABLES = {
    "firm lake": table_of("FrozenLake-v1", is_slippery=False),
    "slippery lake": table_of("FrozenLake8x8-v1"),
}


def lookahead(actions, values):
    return [sum(p * (r + (not ends) * values[to]) for p, to, r, ends in row) for row in actions]


def sweeps(table, in_place, reduce=max, order=None):
    values = [0.0] * len(table)
    while True:
        read = values if in_place else values.copy()
        for state in order or range(len(table)):
            values[state] = reduce(lookahead(table[state], read))
        yield values.copy()


def modified_policy_iteration(table, count):
    values = [0.0] * len(table)
    while True:
        chosen = [[actions[np.argmax(lookahead(actions, values))]] for actions in table]
        for _ in range(count):
            values = [lookahead(actions, values)[0] for actions in chosen]
        yield values


def assert_same_steps(table, planner, plain_loop):
    steps = list(islice(dp.iterate(table, planner, gamma=1), STEPS))
    assert len(steps) == STEPS
    for step, expected in zip(steps, plain_loop, strict=False):
        assert step.values == pytest.approx(expected, rel=1e-12, abs=1e-15)
        assert "quotient" not in step.method


@pytest.mark.parametrize("name", TABLES)
class TestOnLakes:
    @pytest.mark.parametrize("in_place", [False, True])
    def test_value_iteration(self, name, in_place):
        table = TABLES[name]
        assert_same_steps(table, dp.ValueIteration(in_place=in_place), sweeps(table, in_place))

    def test_value_iteration_on_q(self, name):
        table = TABLES[name]
        assert_same_steps(table, dp.ValueIteration(on="q", in_place=False), sweeps(table, False))

    @pytest.mark.parametrize("in_place", [False, True])
    def test_policy_evaluation(self, name, in_place):
        table, planner = TABLES[name], dp.PolicyEvaluation("uniform", in_place=in_place)
        assert_same_steps(table, planner, sweeps(table, in_place, np.mean))


def test_value_iteration_in_the_callers_order():
    table, order = TABLES["slippery lake"], np.random.default_rng(0).permutation(64).tolist()
    assert_same_steps(table, dp.ValueIteration(order=order), sweeps(table, True, order=order))


def test_modified_policy_iteration():
    # Unequal chances leave no ties for rounding to break.
    rng = np.random.default_rng(0)
    table = [
        [
            [(p, *rest) for p, (_, *rest) in zip(rng.dirichlet([9] * len(row)), row, strict=True)]
            for row in actions
        ]
        for actions in TABLES["slippery lake"]
    ]
    assert_same_steps(table, dp.GeneralizedPolicyIteration(3), modified_policy_iteration(table, 3))


@pytest.mark.parametrize("slippery", [False, True])
def test_each_round_of_policy_iteration_evaluates_the_policy_before(slippery):
    table = table_of("FrozenLake-v1", is_slippery=slippery)
    policy = [1] * len(table)
    for step in dp.iterate(table, dp.PolicyIteration(initial_policy=policy), gamma=1):
        true = np.array(oracle.policy_values(table, policy, 1), float)
        assert step.values == pytest.approx(true, abs=1e-6)
        for state, action in enumerate(step.policy):
            q = lookahead(table[state], true)
            assert q[action] >= max(q) - 1e-6
            assert action == policy[state] or q[action] > q[policy[state]]
        policy = step.policy.tolist()
    assert step.converged
    assert step.values.max() > 0.5


@pytest.mark.parametrize("seed", range(40))
def test_sweeps_of_any_table_stay_on_it_unless_they_stall_or_diverge(seed):
    rng, true, in_place = np.random.default_rng(seed), None, bool(seed % 2)
    while true is None:
        table = oracle.random_table(rng)
        try:
            true = np.array(oracle.optimal_values(table, 1), float)
        except (oracle.Gains, oracle.Cancels):
            continue
    planner = dp.ValueIteration(in_place=in_place)
    steps = islice(dp.iterate(table, planner, gamma=1), STEPS)
    for step, expected in zip(steps, sweeps(table, in_place), strict=False):
        if "quotient" not in step.method:
            assert step.values == pytest.approx(expected, rel=1e-12, abs=1e-12)
    plan = dp.solve(table, planner, gamma=1)
    *_, limit = islice(sweeps(table, in_place), 2000)
    assert plan.values == pytest.approx(true, abs=1e-6)
    assert ("quotient" in plan.method) == (limit != pytest.approx(true, abs=1e-6))


# Sweeps see the prize before its price, and waiting then keeps the hope of it alive for ever.
STALLING = [[[(1.0, 0, 0, False)], [(1.0, 1, 2, False)]], [[(1.0, 1, -1, True)]]]
DIVERGING = [[[(1.0, 0, -1, False)]], [[(1.0, 0, 5, False)], [(1.0, 1, 1, True)]]]


@pytest.mark.parametrize(
    ("table", "true"), [(STALLING, [1, -1]), (DIVERGING, [-np.inf, 1])], ids=["stall", "diverge"]
)
@pytest.mark.parametrize("in_place", [False, True])
def test_the_method_says_where_the_quotient_takes_over(table, true, in_place):
    *_, last = steps = list(dp.iterate(table, dp.ValueIteration(in_place=in_place), gamma=1))
    plain = [step.values.tolist() for step in steps if step.method == "value iteration"]
    assert len(plain) > 1
    assert plain == list(islice(sweeps(table, in_place), len(plain)))
    assert last.method == "value iteration, then value iteration on the quotient"
    assert last.converged
    assert last.values == pytest.approx(true)


@pytest.mark.parametrize("gamma", [0.9, 1])
@pytest.mark.parametrize("options", [{}, {"in_place": True}, {"on": "q"}], ids=str)
@pytest.mark.parametrize("seed", range(3))
def test_policy_iteration_keeps_every_action_that_ties(seed, options, gamma):
    # Up and right are equally good, wherever neither leaves the room.
    env = gym.make("SweepRobot-v0", layout=["....R", *["....."] * 4], gamma=gamma)
    up, right = 0, 3
    first = np.random.default_rng(seed).choice([up, right], (5, 5))
    first[:, -1], first[-1] = up, right
    plan = dp.solve(env, dp.PolicyIteration(initial_policy=first.ravel(), **options))
    assert plan.policy[:-1].tolist() == first.ravel()[:-1].tolist()
    assert plan.iterations == 1

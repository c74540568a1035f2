"""Homework as students write it, in plain loops over `P`."""

import gymnasium as gym
import numpy as np
import pytest
from toy_text import CLIFF_WALKING, TAXI

import dp_planners as dp
from dp_envs import MDP

ROBOT, SLIPPERY, LAKE = "SweepRobot-v0", "SweepRobotStochastic-v0", "FrozenLake-v1"


def right(reward, later, ended):
    return reward + later * (not ended)


def homework(env_id, gamma, *, target=right, pick=max, sweeps=250, in_place=True):
    P = gym.make(env_id).unwrapped.P
    P = [[P[s][a] for a in P[s]] for s in P]
    v, q = [0.0] * len(P), [None] * len(P)
    for _ in range(sweeps):
        old = v if in_place else v.copy()
        for s, rows in enumerate(P):
            q[s] = [sum(p * target(r, gamma * old[t], d) for p, t, r, d in row) for row in rows]
            v[s] = pick(q[s])
    return {"values": np.array(v), "q_values": np.array(q), "policy": np.argmax(q, axis=1)}


@pytest.mark.parametrize("env_id", [SLIPPERY, LAKE, CLIFF_WALKING, "FourByThree-v0", "Dice18-v0"])
def test_right_homework_passes_to_three_decimals(env_id):
    answer = {name: table.round(3) for name, table in homework(env_id, 0.9).items()}
    marks = dp.grade(env_id, gamma=0.9, **answer)
    assert (marks.ok, marks.wrong_states, marks.mistake) == (True, [], None)
    assert str(marks).startswith("Right")


@pytest.mark.parametrize("table", ["values", "q_values"])
@pytest.mark.parametrize(
    ("env_id", "gamma", "slip", "words"),
    [
        (CLIFF_WALKING, 0.9, {"target": lambda r, later, _: r + later}, "`terminated`"),
        ("FourByThree-v0", 0.9, {"target": lambda r, later, _: r + later}, "`terminated`"),
        (SLIPPERY, 0.9, {"target": lambda r, later, d: right(0.9 * r, later, d)}, "discounted"),
        (SLIPPERY, 0.83, {}, "gamma is 0.83 in place of 0.9"),
        (CLIFF_WALKING, 1, {}, "gamma is 1 in place of 0.9"),
        (LAKE, 0.9, {"sweeps": 7}, "too early, after about 7 sweeps (in place"),
        (LAKE, 0.9, {"sweeps": 7, "in_place": False}, "7 sweeps (synchronous"),
        ("JumpGrid-v0", 0.9, {"sweeps": 12}, "too early"),
        (SLIPPERY, 0.9, {"sweeps": 3}, "too early"),
        (LAKE, 0.9, {"pick": np.mean}, "a mean over"),
        (ROBOT, 0.9, {"pick": np.mean}, "a mean over the actions"),
    ],
)
def test_a_usual_mistake_is_named(env_id, gamma, slip, words, table):
    marks = dp.grade(env_id, gamma=0.9, **{table: homework(env_id, gamma, **slip)[table]})
    assert not marks
    assert words in str(marks)


def test_taxi_without_terminated():
    answer = homework(TAXI, 0.9, target=lambda r, later, _: r + later, sweeps=120)
    assert "`terminated`" in dp.grade(TAXI, gamma=0.9, **answer).mistake


@pytest.mark.parametrize("table", ["values", "q_values", "policy"])
@pytest.mark.parametrize(
    ("turn", "words"), [(np.flipud, "upside down"), (lambda x: x.swapaxes(0, 1), "swapped")]
)
def test_rows_in_another_order(table, turn, words):
    given = homework(SLIPPERY, 0.8)[table]
    assert (
        words in dp.grade(SLIPPERY, **{table: turn(given.reshape(5, 5, *given.shape[1:]))}).mistake
    )


def test_actions_in_another_order():
    q = homework(SLIPPERY, 0.8)["q_values"][:, [2, 1, 3, 0]]
    for answer in {"q_values": q}, {"policy": q.argmax(axis=1)}:
        assert dp.grade(SLIPPERY, **answer).mistake.endswith("order: left, down, right, up")


def test_a_policy_alone_shows_its_mistake():
    policy = homework(CLIFF_WALKING, 0.9, target=lambda r, later, _: r + later, sweeps=400)[
        "policy"
    ]
    assert "`terminated`" in dp.grade(CLIFF_WALKING, policy=policy, gamma=0.9).mistake
    noise = np.random.default_rng(0).choice([0, 3], 48)
    assert dp.grade(CLIFF_WALKING, policy=noise, gamma=0.9).mistake is None


def test_unfinished_policy_iteration():
    first, *_ = dp.iterate("CarRental-v0", dp.PolicyIteration(initial_policy=np.full(441, 5)))
    assert "policy iteration" in dp.grade("CarRental-v0", values=first.values).mistake


def test_stray_errors_are_listed_and_blamed_on_nothing():
    values = homework(ROBOT, 0.8)["values"]
    values[[7, 18]] += 0.01, np.nan
    marks = dp.grade(ROBOT, values=values)
    assert (marks.wrong_states, marks.mistake) == ([7, 18], None)
    assert "state 7, (1, 2): V is 1.5460, and should be 1.5360" in str(marks)
    assert dp.grade(ROBOT, values=values, tol=0.02).wrong_states == [18]


def test_any_tied_action_passes_and_no_other():
    policy = dp.solve("CoinGambler-v0").policy.copy()
    passed = []
    for stake in 0, 10, 11, 12, 13, 14, 25, 36, 37:
        policy[64] = stake
        passed += [stake] * dp.grade("CoinGambler-v0", policy=policy).ok
    assert passed == [11, 14, 36]
    shared = dp.solve(ROBOT, dp.PolicyIteration(ties="share"))
    assert dp.grade(ROBOT, policy=shared.action_probabilities).ok
    assert 18 in dp.grade(ROBOT, policy=np.full((25, 4), 0.25)).wrong_states


def test_tied_actions_that_never_arrive_are_wrong():
    lake = gym.make(LAKE, desc=["SFG"], is_slippery=False)
    assert dp.grade(lake, policy=[2, 2, 0]).ok
    marks = dp.grade(lake, policy=[0, 2, 0])
    assert marks.wrong_states == [0]
    assert "circle" in marks.mistake


def test_the_time_limit_is_no_part_of_the_exercise():
    values = homework(LAKE, 1, sweeps=900)["values"]
    assert values[0] == pytest.approx(14 / 17)
    assert dp.grade(LAKE, values=values).ok
    assert dp.evaluate(LAKE, dp.solve(LAKE, gamma=1)).values[0] == pytest.approx(14 / 17)


def test_a_goal_with_moves_in_its_table_may_be_worth_zero():
    values = homework(CLIFF_WALKING, 1)["values"]
    values[[0, 47]] = 0
    assert dp.grade(CLIFF_WALKING, values=values).wrong_states == [0]


def test_policy_evaluation_as_the_exercise():
    values = homework("SmallGrid-v0", 0.9, pick=np.mean)["values"]
    assert dp.grade("SmallGrid-v0", values=values, evaluating="uniform").ok
    for slip, words in ({"pick": np.mean, "sweeps": 4}, "4 sweeps"), ({}, "a maximum"):
        values = homework("SmallGrid-v0", 0.9, **slip)["values"]
        assert words in dp.grade("SmallGrid-v0", values=values, evaluating="uniform").mistake


def test_labels_costs_doom_and_tiny_rewards(tmp_path):
    P = {"a": {"wait": [(1.0, "a", 0)], "go": [(1.0, "b", 2e-8)]}, "b": {}}
    assert dp.grade(P, values={"b": 0, "a": 2e-8}, policy={"a": "go"}, gamma=0.5).ok
    assert dp.grade(P, values=[0, 0], gamma=0.5).wrong_states == [0]
    file = tmp_path / "costs.csv"
    file.write_text("state,action,next_state,probability,cost\na,x,b,1,2\na,y,b,1,5\nb,x,b,1,0\n")
    assert dp.grade(MDP.load(file), values=[2, 0], policy=[0, 0], gamma=0.5).ok
    doomed = [[[(1.0, 0, -1, False)]], [[(1.0, 0, 0, False)], [(1.0, 1, 3, True)]]]
    assert dp.grade(doomed, values=[-np.inf, 3], policy=[0, 1]).ok
    assert dp.grade(doomed, values=[-99, 3], policy=[0, 0]).wrong_states == [0, 1]


@pytest.mark.parametrize(
    ("answer", "words"),
    [
        ({}, "nothing to grade"),
        ({"values": [0] * 24}, r"values must have shape \(25,\)"),
        ({"values": {0: 1.0}}, "no entry for state 1"),
        ({"q_values": np.zeros((4, 25))}, r"shape \(25, 4\)"),
        ({"policy": np.zeros((3, 25), int)}, "time step"),
        ({"values": [0] * 25, "tol": 0}, "tol"),
    ],
)
def test_what_cannot_be_graded_is_refused(answer, words):
    with pytest.raises(ValueError, match=words):
        dp.grade(ROBOT, **answer)


def test_a_quarter_each_way_is_evaluated_as_step_plays_it():
    found = dp.evaluate(ROBOT, np.full((25, 4), 0.25))
    assert found.values == pytest.approx(homework(ROBOT, 0.8, pick=np.mean)["values"], abs=1e-6)
    always_up = homework(ROBOT, 0.8, pick=lambda q: q[0])["values"]
    assert dp.evaluate(ROBOT, [0] * 25).values == pytest.approx(always_up, abs=1e-6)


def test_an_illegal_action_with_no_stated_outcome_is_refused_or_wrong():
    P = [[[(1.0, 1, 1, False)]], [[(1.0, 1, 0, True)], [(1.0, 1, 2, True)]]]
    with pytest.raises(ValueError, match=r"state 0, action 1.*illegal"):
        dp.evaluate(P, [1, 1])
    assert dp.grade(P, policy=[1, 1]).wrong_states == [0]

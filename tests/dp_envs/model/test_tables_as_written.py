"""Tables with labels, rounded probabilities and rows of zeros."""

import json

import gymnasium as gym
import numpy as np
import pytest
import scipy.sparse as sp

import dp_planners as dp
from dp_envs import MDP, InvalidModelError

# From (0, 0), "go" pays 2 and ends; waiting pays 0.5 for ever, which at gamma 0.5 is worth 1.
KEYED = {(0, 0): {"wait": [(1.0, (0, 0), 0.5)], "go": [(1.0, (0, 1), 2)]}, (0, 1): {}}


def through_json(table):
    return json.loads(json.dumps({str(state): actions for state, actions in table.items()}))


@pytest.mark.parametrize("table", [KEYED, through_json(KEYED)])
def test_keys_may_be_tuples_and_words(table):
    plan = dp.solve(MDP.from_table(table, start=(0, 0)), gamma=0.5)
    assert (plan.expected_return, plan.action_of((0, 0))) == (pytest.approx(2), "go")
    assert plan.mdp.state_labels == ((0, 0), (0, 1))


def test_gymnasiums_table_survives_json_with_sorted_keys():
    table = json.loads(
        json.dumps(through_json(gym.make("FrozenLake-v1").unwrapped.P), sort_keys=True)
    )
    mdp = MDP.from_table(table)
    assert (mdp.state_labels, mdp.action_labels) == (range(16), range(4))
    assert dp.solve(mdp).values[0] == pytest.approx(14 / 17)


@pytest.mark.parametrize(("first", "second"), [(0.5, 1.0), (True, False)])
def test_fractional_and_boolean_states_survive_json(first, second):
    table = {first: {0: [(1, second, 1, False)]}, second: {0: [(1, second, 2, True)]}}
    assert dp.solve(json.loads(json.dumps(table))).values == pytest.approx([3, 2])


def test_text_that_only_looks_like_a_number_stays_text():
    table = {"007": {"go": [(1, "7", 1)]}, "7": {"go": [(1, None, 2, True)]}}
    plan = dp.solve(table)
    assert [plan.value_of("007"), plan.value_of("7"), plan.value_of(7)] == pytest.approx([3, 2, 2])


def test_a_start_goes_by_label():
    table = {1: {0: [(1, 2, 1)]}, 2: {0: [(1, 2, 10, True)]}}
    for start, expected in (1, 11), (2, 10), ({1: 0.5, 2: 0.5}, 10.5):
        assert dp.solve(MDP.from_table(table, start=start)).expected_return == pytest.approx(
            expected
        )
    with pytest.raises(ValueError, match="no state has the label 0"):
        MDP.from_table(table, start=0)


def one_row(reader, chances, **options):
    """From state 0 the one action pays 3, and leads to states that pay nothing."""
    n = len(chances) + 1
    matrix, rewards = np.eye(n), 3.0 * np.eye(n)[0]
    matrix[0] = [0, *chances]
    outcomes = [[(p, to, rewards[s]) for to, p in enumerate(matrix[s])] for s in range(n)]
    columns = "state", "action", "probability", "next_state", "reward"
    rows = [(s, 0, *outcome) for s in range(n) for outcome in outcomes[s]]
    return {
        "table": lambda: MDP.from_table([[row] for row in outcomes], **options),
        "arrays": lambda: MDP.from_arrays([matrix], rewards, **options),
        "sparse": lambda: MDP.from_arrays([sp.csr_array(matrix)], rewards, **options),
        "pairs": lambda: MDP.from_pairs(range(n), [0] * n, matrix, rewards, **options),
        "outcomes": lambda: MDP.from_outcomes(
            matrix[:, None], range(n), rewards[:, None, None], **options
        ),
        "function": lambda: MDP.from_function(lambda s, a: outcomes[s], [0], [0], **options),
        "frame": lambda: MDP.from_frame(
            dict(zip(columns, zip(*rows, strict=True), strict=True)), **options
        ),
    }[reader]()


READERS = ["table", "arrays", "sparse", "pairs", "outcomes", "function", "frame"]


@pytest.mark.parametrize("reader", READERS)
@pytest.mark.parametrize(
    "chances", [[1 - 0.8 - 0.2, 0.8, 0.2], [0.333333] * 3, [0.166667] * 6, [0.014286] * 70]
)
def test_rounding_is_forgiven(reader, chances):
    mdp = one_row(reader, chances)
    assert sum(outcome[0] for outcome in mdp.P[0][0]) == pytest.approx(1, abs=1e-14)
    assert dp.solve(mdp).values[0] == pytest.approx(3)


@pytest.mark.parametrize("reader", READERS)
@pytest.mark.parametrize("chances", [[0.33] * 3, [0.5, 0.499997], [0.0050009] * 200, [2, 6]])
def test_rougher_rows_are_taken_only_on_request(reader, chances):
    with pytest.raises(InvalidModelError, match=r"state 0, action 0.*normalize=True"):
        one_row(reader, chances)
    first = one_row(reader, chances, normalize=True).P[0][0][0]
    assert first[0] == pytest.approx(chances[0] / sum(chances))


@pytest.mark.parametrize("reader", READERS)
def test_a_negative_probability_is_refused_even_so(reader):
    with pytest.raises(InvalidModelError, match="negative"):
        one_row(reader, [-0.001, 1.001], normalize=True)


@pytest.mark.parametrize("reader", ["table", "arrays", "sparse", "pairs", "outcomes", "frame"])
def test_a_row_of_zeros_names_its_option(reader):
    for options in {}, {"normalize": True}:
        with pytest.raises(InvalidModelError, match="zero_rows='end'"):
            one_row(reader, [0, 0], **options)
    assert one_row(reader, [0, 0], zero_rows="end").P[0][0][0][3] is True


@pytest.mark.parametrize(("zero_rows", "value"), [("end", 5), ("illegal", 2)])
def test_a_row_of_zeros_ends_the_episode_or_is_illegal(zero_rows, value):
    for mdp in (
        MDP.from_arrays([[[0]], [[1]]], [[5, 1]], zero_rows=zero_rows),
        MDP.from_outcomes([[[0], [1]]], 0, [[[5], [1]]], zero_rows=zero_rows),
    ):
        assert dp.solve(mdp, gamma=0.5).values == pytest.approx([value])
        assert mdp.action_mask[0, 0] == (zero_rows == "end")


def test_a_factor_may_be_normalised():
    arguments = [[[0], [1]]], [[1], [0]], [[[1, 1], [0, 3]]]
    with pytest.raises(InvalidModelError, match="normalize=True"):
        MDP.from_factors(*arguments)
    assert dp.solve(MDP.from_factors(*arguments, normalize=True)).values == pytest.approx([2, 0])

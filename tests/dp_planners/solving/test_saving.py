"""Models and solutions in our own archive, and policies in spreadsheets."""

import io
import json
import zipfile
from fractions import Fraction
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest

import dp_planners as dp
from dp_envs import ENV_IDS, MDP, InvalidModelError

DATA = Path(__file__).parents[2] / "data"
ARRAYS = "values next_values q_values policy optimal_actions greedy_actions error_bounds".split()  # noqa: SIM905
FACTS = "expected_return gain horizon time_limit minimize deterministic evaluated".split()  # noqa: SIM905


def dense(seed=0, mask=0):
    rng = np.random.default_rng(seed)
    return MDP.from_arrays(rng.dirichlet(np.ones(4), (2, 4)), rng.normal(size=(4, 2)) + mask)


def costs():
    rows = {"s": ["é", "é", "007"], "a": ["x", "y", "x"], "s'": ["007", "end", "end"]}
    return MDP.from_frame(rows | {"p": [1, 1, 1], "cost": [1, 5, 2]}, start="é")


LABELS = [("a", (1, 2.5)), frozenset({1, None}), b"\xff", Fraction(1, 3)]
MODELS = {
    **{name: lambda name=name: MDP.from_env(gym.make(name)) for name in ENV_IDS},
    "Blackjack": lambda: MDP.from_env(gym.make("Blackjack-v1")),
    "lake": lambda: MDP.from_env(gym.make("FrozenLake-v1")),
    "dense": lambda: dense().replace(state_labels=LABELS, action_labels=[True, np.int64(7)]),
    "costs": costs,
}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "saved.npz"


def assert_same_model(again, mdp):
    for name in "state_labels", "action_labels", "gamma", "layout", "interface", "costs":
        assert getattr(again, name) == getattr(mdp, name)
    assert (again.knows_start, again.states_without_rows) == (
        mdp.knows_start,
        mdp.states_without_rows,
    )
    assert type(again.table.rows) is type(mdp.table.rows)
    assert np.array_equal(again.start, mdp.start)
    assert np.array_equal(again.action_mask, mdp.action_mask)
    for state in range(0, mdp.n_states, 1 + mdp.n_states // 20):
        assert dict(again.P[state]) == dict(mdp.P[state])


@pytest.mark.parametrize("name", MODELS)
def test_a_model_comes_back_exactly(name, path):
    (mdp := MODELS[name]()).save(path)
    assert_same_model(again := MDP.load(path), mdp)
    assert np.array_equal(dp.solve(again, gamma=0.9).values, dp.solve(mdp, gamma=0.9).values)
    with np.load(path, allow_pickle=False) as arrays:
        assert all(array.dtype.kind in "biuf" for array in arrays.values())


WINTER = np.array([[-np.inf, 0]] * 4)
SOLUTIONS = {
    "discounted": lambda: dp.solve("CarRental-v0"),
    "time limit": lambda: dp.solve("FrozenLake-v1"),
    "idle time limit": lambda: dp.solve(gym.make("FrozenLake-v1", max_episode_steps=10**6)),
    "horizon": lambda: dp.solve("FrozenLake-v1", horizon=9),
    "average": lambda: dp.solve(dense(), criterion="average"),
    "least average": lambda: dp.solve(dense(), criterion="average", minimize=True),
    "evaluated": lambda: dp.evaluate("SweepRobot-v0", "uniform"),
    "unfinished": lambda: dp.solve(dense(), "value_iteration", gamma=0.9, max_iterations=2),
    "costs": lambda: dp.solve(costs()),
    "seasons": lambda: dp.solve([dense(), dense(1, WINTER)] * 2, terminal_values=range(4)),
}


def assert_same_solution(again, plan):
    assert repr(again) == repr(plan)
    for name in *ARRAYS, *FACTS, "action_probabilities", "gains":
        assert np.array_equal(getattr(again, name), getattr(plan, name)), name


@pytest.mark.parametrize("name", SOLUTIONS)
def test_a_solution_comes_back_exactly_and_saves_again(name, path):
    (plan := SOLUTIONS[name]()).save(path)
    dp.Solution.load(path).save(path)
    assert_same_solution(again := dp.Solution.load(path), plan)
    assert_same_model(MDP.load(path), plan.mdp)
    assert dp.describe(again) == dp.describe(plan)
    last = (plan.horizon or plan.time_limit or 1) - 1
    for t in {0, last // 2, max(last - 3, 0), last}:
        assert_same_solution(again.at(t), plan.at(t))
        assert [again(state, t) for state in range(3)] == [plan(state, t) for state in range(3)]


def test_files_of_version_1_still_open():
    shop = MDP.load(DATA / "version_1_model.npz")
    assert dp.solve(shop).values == pytest.approx(
        dp.solve(gym.make("CarRental-v0", max_cars=2, max_move=1)).values
    )
    assert (shop.state_labels[5], shop.layout.axes[0]) == ((1, 2), "cars at A")
    plan = dp.Solution.load(DATA / "version_1_solution.npz")
    assert (plan.time_limit, plan.expected_return) == (100, pytest.approx(0.74419, abs=1e-5))
    assert dp.score("FrozenLake-v1", plan).regret == 0


def test_a_policy_is_written_by_label(path):
    dp.solve(costs()).save(path := path.with_suffix(".csv"))
    assert path.read_text("utf-8") == "state,action,value\né,x,3.0\n007,x,2.0\nend,,0.0\n"
    frame = dp.solve(costs(), horizon=2).to_frame()
    assert frame.iloc[3].tolist() == [1, "é", "x", 1]


def rewritten(path, change):
    with np.load(path) as file:
        arrays = dict(file)
    header = json.loads(arrays["header"].tobytes())
    change(header, arrays)
    np.savez(path, **arrays | {"header": np.frombuffer(json.dumps(header).encode(), np.uint8)})


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda path: np.savez(path, P=np.eye(2)), "not one that dp-gym saved.*from_arrays"),
        (lambda path: np.savez(path, header=np.array([{}])), "damaged"),
        (lambda path: path.write_text("state,action"), "no .npz file"),
        (lambda path: path.write_bytes(path.read_bytes()[:-30]), "cut short"),
        (lambda path: rewritten(path, lambda h, _: h.update(version=2)), "version 2.*upgrade"),
        (lambda path: rewritten(path, lambda _, arrays: arrays.pop("start")), "damaged.*start"),
        (lambda path: costs().save(path), "holds no solution"),
    ],
)
def test_a_foreign_or_cut_file_gets_a_clear_error(spoil, cause, path):
    dp.solve(costs()).save(path)
    spoil(path)
    with pytest.raises(InvalidModelError, match=rf"saved\.npz: .*{cause}"):
        dp.Solution.load(path)


def test_damaged_bytes_give_the_same_solution_or_a_clear_error(path):
    (plan := dp.solve(costs())).save(path)
    whole, rng, refused = path.read_bytes(), np.random.default_rng(0), 0
    for trial in range(300):
        data, place = bytearray(whole), rng.integers(len(whole))
        data[place] ^= 1 << rng.integers(8)
        path.write_bytes(data if trial % 5 else whole[:place])
        try:
            again = dp.Solution.load(path)
        except InvalidModelError:
            refused += 1
        else:
            assert_same_solution(again, plan)
            assert_same_model(again.mdp, plan.mdp)
    assert refused > 150


@pytest.mark.parametrize("name", ["lake", "dense", "shop"])
def test_an_edited_array_gives_a_model_that_solves_or_a_clear_error(name, path):
    shop = MDP.load(DATA / "version_1_model.npz")
    (shop if name == "shop" else MODELS[name]()).save(path)
    whole, rng, refused = path.read_bytes(), np.random.default_rng(0), 0
    names = [each.removesuffix(".npy") for each in zipfile.ZipFile(io.BytesIO(whole)).namelist()]

    def edit(header, arrays):
        array = arrays[key := rng.choice(names[:-1])].copy()
        array.flat[rng.integers(array.size or 1) :: 99] = rng.choice([-1, 0, 3, 10**6])
        arrays[key] = [array, array, array[1:], array.astype(np.float32), array[None]][
            rng.integers(5)
        ]

    for _ in range(60):
        path.write_bytes(whole)
        rewritten(path, edit)
        try:
            mdp = MDP.load(path)
        except InvalidModelError:
            refused += 1
        else:
            assert dp.solve(mdp, gamma=0.5).converged
    assert refused > 30


@pytest.mark.parametrize("suffix", [".npz", ".csv", ".xlsx"])
def test_a_failed_write_leaves_the_old_file_whole(suffix, path, monkeypatch):
    def fill_the_disk(*arguments, **options):
        raise OSError("No space left on device")

    costs().save(path := path.with_suffix(suffix))
    before = path.read_bytes()
    for writer in "numpy.savez", "pandas.DataFrame.to_csv", "pathlib.Path.write_bytes":
        monkeypatch.setattr(writer, fill_the_disk)
    for thing in dense(), dp.solve(costs()):
        with pytest.raises(OSError, match="No space"):
            thing.save(path)
    assert (path.read_bytes(), list(path.parent.iterdir())) == (before, [path])


def test_what_cannot_be_saved_is_refused(path):
    with pytest.raises(ValueError, match="without pickle"):
        dense().replace(action_labels=[object(), 1]).save(path)
    with pytest.raises(ValueError, match=r"must end in \.csv"):
        dense().save(path.with_suffix(".pkl"))
    assert not list(path.parent.iterdir())


def test_new_labels_let_a_model_of_objects_be_saved(path):
    mdp = MDP.from_function(lambda s, a: [(1, s, 1, True)], [object()], [object()])
    mdp.replace(state_labels=["here"], action_labels=["stop"]).save(path)
    assert dp.solve(path)("here") == "stop"

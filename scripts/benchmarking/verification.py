"""Questions from the Quantitative Verification Benchmark Set (https://qcomp.org), against Storm.

Each asks for a probability or a cost of reaching a goal, which is a total reward at gamma 1.
"""

import json
import tarfile
from functools import partial
from pathlib import Path
from statistics import geometric_mean
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import scipy.sparse as sp

import dp_planners as dp
from benchmarking.measuring import fastest, milliseconds, ratio, show
from benchmarking.models import Pairs
from benchmarking.peers import TOL, timed

QUESTIONS: list[tuple[str, dict[str, int], str]] = [
    ("consensus.4", {"K": 4}, "c2 disagree steps_max steps_min"),
    ("csma.3-2", {}, "time_max"),
    ("csma.4-2", {}, "time_min some_before"),
    ("echoring", {"ITERATIONS": 2}, "MaxOffline1"),
    ("firewire.false", {"delay": 36, "deadline": 200}, "time_max time_min"),
    ("firewire_dl", {"delay": 36, "deadline": 800}, "deadline"),
    ("pnueli-zuck.5", {}, "live"),
    ("resource-gathering", {"B": 400, "GOLD_TO_COLLECT": 30, "GEM_TO_COLLECT": 30}, "expsteps"),
    ("tireworld.25", {}, "goal"),
    ("wlan.4", {"COL": 0}, "cost_max time_min"),
    ("zeroconf", {"N": 1000, "K": 4, "reset": False}, "correct_max"),
    ("zeroconf", {"N": 20, "K": 6, "reset": False}, "correct_min"),
]
"""A model, its constants, and the names of its properties."""


def verification(folder: Path) -> None:
    rows, ratios = [], []
    for name, constants, properties in QUESTIONS:
        path = folder / "mdp" / name.partition(".")[0] / f"{name}.jani"
        for question in properties.split():
            n_states, theirs, mine = _race(path, constants, question)
            times = map(milliseconds, (theirs, mine))
            rows.append([f"{name} {question}", f"{n_states:,}", *times, ratio(theirs, mine)])
            ratios.append(theirs / mine)
    rows.append(["geometric mean", "", "", "", f"**{geometric_mean(ratios):.1f}x**"])
    show("The verification set", ["Question", "States", "Storm ms", "Our ms", "Ratio"], rows)


def _race(path: Path, constants: dict[str, int], question: str) -> tuple[int, float, float]:
    """The number of states, and the seconds that Storm and we take once the model is loaded."""
    import stormpy

    source, properties = stormpy.parse_jani_model(path, property_filter=[question])
    if constants:
        source, properties = stormpy.instantiate_constants(source, constants, properties)
    model, formula = stormpy.build_model(source, properties), properties[0].get_raw_formula()
    theirs = fastest(partial(timed, lambda: model, lambda m: stormpy.model_checking(m, formula)))

    pairs, minimize = _as_total_reward(model, formula), "min=" in str(formula)
    load = partial(dp.MDP.from_pairs, *pairs)
    mine = fastest(partial(timed, load, lambda m: dp.solve(m, gamma=1, minimize=minimize).values))
    found, answer = mine.values[model.initial_states[0]], _published(path, constants, question)
    if not abs(found - answer) <= TOL * abs(answer):
        raise AssertionError(f"{path.stem} {question} is {answer}, and we found {found}")
    return len(mine.values), theirs.solve, mine.solve


def _published(path: Path, constants: dict[str, int], question: str) -> float:
    index = json.loads(path.with_name("index.json").read_text("utf-8-sig"))
    figures = [
        result["value"]
        for file in index["files"]
        for instance in file.get("open-parameter-values", ())
        for result in instance.get("results", ())
        if (file["file"], result["property"]) == (path.name, question)
        and constants == {each["name"]: each["value"] for each in instance.get("values", ())}
    ]
    return float(figures[0]["approx"] if isinstance(figures[0], dict) else figures[0])


def _as_total_reward(model: Any, formula: Any) -> Pairs:
    """A state in which the question is decided gets one action, which stays there for nothing."""
    parts = _exported(model)
    first_pair, starts, targets = (
        np.frombuffer(parts[f"{name}.bin"], np.int64)
        for name in ("state-to-choices", "choice-to-branches", "branch-to-target")
    )
    n_states, chances = model.nr_states, np.frombuffer(parts["branch-to-probability.bin"])
    moves = sp.csr_matrix((chances, targets, starts), (len(starts) - 1, n_states))
    states = np.arange(n_states).repeat(np.diff(first_pair))

    path, kind = formula.subformula, str(formula)[0]
    is_until = hasattr(path, "left_subformula")
    goal = _satisfying(model, path.right_subformula if is_until else path.subformula)
    decided = goal | ~_satisfying(model, path.left_subformula) if is_until else goal
    rewards = moves @ (1.0 * goal) if kind == "P" else np.full(len(states), 1.0 * (kind == "T"))
    for name, content in parts.items():
        if kind != "P" and name.startswith("annotations/rewards"):
            amounts = np.frombuffer(content)
            if "/branches/" in name:
                amounts = np.add.reduceat(amounts * chances, starts[:-1])
            rewards += amounts[states] if "/states/" in name else amounts

    actions = np.arange(len(states)) - first_pair[states]
    (kept,) = (~decided[states] | (actions == 0)).nonzero()
    stays = decided[states[kept]]
    rows = np.where(stays, len(states) + states[kept], kept)
    transitions = sp.vstack((moves, sp.identity(n_states)), "csr")[rows]
    return Pairs(states[kept], actions[kept], transitions, np.where(stays, 0.0, rewards[kept]))


def _satisfying(model: Any, condition: Any) -> Any:
    import stormpy

    chosen = stormpy.model_checking(model, condition).get_truth_values_vector()
    return np.isin(np.arange(model.nr_states), list(chosen))


def _exported(model: Any) -> dict[str, bytes]:
    """The files of Storm's binary format. Reading its matrix entry by entry would take minutes."""
    import stormpy.io

    plain = stormpy.io.UmbExportOptions()
    plain.compression = stormpy.io.CompressionMode.NO_COMPRESSION
    with TemporaryDirectory() as name:
        stormpy.io.export_to_umb(model, archive := f"{name}/model.umb", options=plain)
        with tarfile.open(archive) as tar:
            return {each.name: file.read() for each in tar if (file := tar.extractfile(each))}

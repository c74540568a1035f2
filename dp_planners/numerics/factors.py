"""LU factorisations, and what they would cost.

Eliminating states joins their neighbours, so a set of states that cuts the graph in two ends up
as a dense block. With w states in it, that takes w^2 numbers and w^3 operations: w is 1 on a
line, n^(1/2) on a plane, n^(2/3) in space and about n / 2 in a random graph.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
import scipy

from dp_envs.support.arrays import Floats, offsets, run_lengths, run_numbers
from dp_envs.support.memory import require
from dp_envs.support.threads import interruptible
from dp_planners.analysis.graph import steps_from
from dp_planners.numerics import tuning
from dp_planners.operators.storage import Matrix

_BYTES_PER_ENTRY = 16


class Cost(NamedTuple):
    """An estimate, good to a factor of ten."""

    work: float
    """In the time that a sweep takes to read one entry."""
    entries: float


def factoring_cost(matrix: Matrix) -> Cost:
    n = matrix.shape[0]
    if isinstance(matrix, np.ndarray):
        return Cost(n**3 / 30, n**2)
    width = n if n <= tuning.MOST_STATES_TO_FACTORISE_UNSEEN else _widest_cut(matrix)
    entries = matrix.nnz + n * min(width, 10 * math.log2(width + 1)) + 24 * width**2
    return Cost(tuning.WORK_PER_FACTOR_ENTRY * entries + 3.0 * width**3, min(entries, n**2))


def solved_by_factors(system: Matrix, right: Floats, cost: Cost) -> Floats:
    what = f"factorising a linear system of {len(right):,} states"
    require(int(_BYTES_PER_ENTRY * cost.entries), what)
    solve = partial(_solved, system, right)
    return interruptible(solve) if cost.work > tuning.MOST_WORK_UNINTERRUPTED else solve()


def along_likeliest_moves(system: Matrix) -> Callable[[Floats], Floats]:
    """A preconditioner: it solves the system in which each state keeps only its likeliest move.

    Such a graph never fills in, and it holds the long paths and cycles that stall Krylov methods.
    """
    system = scipy.sparse.csr_array(system)
    rows = run_numbers(system.indptr)
    lowest = np.zeros(system.shape[0])
    np.minimum.at(lowest, rows, system.data)
    likeliest = np.flatnonzero(system.data == lowest[rows])
    kept = system.data > 0
    kept[likeliest[np.unique(rows[likeliest], return_index=True)[1]]] = True
    starts = offsets(np.bincount(rows[kept], minlength=len(lowest)))
    arrays = system.data[kept], system.indices[kept], starts
    return _factors(scipy.sparse.csr_array(arrays, system.shape)).solve


def _solved(system: Matrix, right: Floats) -> Floats:
    if isinstance(system, np.ndarray):
        return np.linalg.solve(system, right).astype(np.float64, copy=False)
    return _factors(system).solve(np.array(right))


def _factors(system: Matrix) -> "scipy.sparse.linalg.SuperLU":
    # Small supernodes suit the thin factors of sparse chains.
    return scipy.sparse.linalg.splu(system.tocsc(), relax=1, panel_size=1)


def _widest_cut(matrix: Matrix) -> int:
    """The widest level of a breadth-first search from the rim of each connected piece."""
    graph = scipy.sparse.csr_array(abs(matrix) + abs(matrix.T))
    # A hub is eliminated last, so it joins nothing but would make every level wide.
    hubs = run_lengths(graph.indptr) > 10 * math.sqrt(graph.shape[0])
    if hubs.any():
        graph = graph[~hubs][:, ~hubs]
    if not (n := graph.shape[0]):
        return len(hubs)
    count, pieces = scipy.sparse.csgraph.connected_components(graph, directed=False)
    order = np.arange(n)
    for _ in range(2):
        rim = order[np.unique(pieces[order], return_index=True)[1]]
        levels = steps_from(graph, rim)
        order = (-levels).argsort()
    widest = np.unique(pieces + count * levels, return_counts=True)[1].max()
    # A tree has wide levels, but only edges that close a cycle can fill anything in.
    cycles = (graph.nnz - np.count_nonzero(graph.diagonal())) // 2 - n + count
    return int(min(widest, cycles + 1) + hubs.sum())

"""Breaks the ties that floats cannot, by the graph.

Far from any reward, values underflow to 0, or saturate at what the step cost adds up to. Every
move then ties with standing still. Such a pair is *stagnant*: it pays just what its state's value
would come to if it were paid for ever. A state with no better choice heads for one that has.
"""

import numpy as np
import scipy

from dp_envs.support.arrays import Flags, Floats, Ints, run_numbers
from dp_planners.analysis.graph import steps_from
from dp_planners.operators.bellman import Bellman, can_be_listed, entries_of
from dp_planners.operators.listed import as_matrix
from dp_planners.operators.storage import Matrix
from dp_planners.operators.ties import TIE_WIDTH, UNDERFLOW

_MOST_ENTRIES_TO_LIST = 5_000_000


def making_progress(bellman: Bellman, values: Floats, tied: Flags) -> Flags:
    """Those of the tied pairs that get somewhere: by a shortest way, where the way is certain."""
    pairs = bellman.pairs
    rows: Ints = tied.nonzero()[0]
    if len(rows) == pairs.n_states:
        return tied
    owners = pairs.states[rows]
    own, rewards = values[owners], bellman.rewards[rows]
    if bellman.gamma < 1:
        stagnant = np.abs(rewards - (1 - bellman.gamma) * own) <= 8 * (
            TIE_WIDTH * np.abs(own) + UNDERFLOW
        )
    else:
        stagnant = (rewards == 0) & (np.abs(own) <= UNDERFLOW)
    decided = np.zeros(pairs.n_states, bool)
    decided[owners[~stagnant]] = True
    chosen = np.zeros_like(tied)
    chosen[rows[~stagnant]] = True
    rows = rows[~decided[owners]]
    owners = pairs.states[rows]
    if (owners[1:] == owners[:-1]).any() and can_be_listed(bellman, _MOST_ENTRIES_TO_LIST):
        rows = _heading(bellman, rows, decided)
    chosen[rows] = True
    return chosen


def _heading(bellman: Bellman, rows: Ints, decided: Flags) -> Ints:
    """Towards a reward without risk, else towards one at all, else towards the end."""
    owners, moves = bellman.states[rows], as_matrix(entries_of(bellman), bellman.n_states)[rows]
    moves.eliminate_zeros()
    ends = np.zeros(len(rows), bool) if bellman.exits is None else bellman.exits[rows] > 0
    entry_rows = run_numbers(moves.indptr)
    wanders = np.zeros(bellman.n_states, bool)
    wanders[owners[entry_rows[moves.indices != owners[entry_rows]]]] = True
    # A state that stays where it is, or ends at once, has arrived, though at no reward.
    over = ~decided & ~wanders
    safe = ~ends & (moves @ over.astype(float) == 0)
    kept, arrived = np.ones(len(rows), bool), decided.copy()
    for allowed, last_resort in (safe, False), (True, False), (True, True):
        arrivals = ends & last_resort
        targets = arrived | (over & last_resort)
        targets[owners[arrivals]] = True
        distances = _distances(moves, owners, allowed & ~arrived[owners], targets)
        closer = arrivals.copy()
        closer[entry_rows[distances[moves.indices] < distances[owners[entry_rows]]]] = True
        closer &= allowed & ~arrived[owners]
        ahead = np.where(closer, moves @ np.minimum(distances + 1, len(distances)), np.inf)
        nearest = np.full(len(distances), np.inf)
        np.minimum.at(nearest, owners, ahead)
        kept &= ahead <= nearest[owners]
        arrived |= nearest < np.inf
    return rows[kept]


def _distances(moves: Matrix, owners: Ints, allowed: Flags, targets: Flags) -> Floats:
    edges = moves[allowed].tocoo()
    backwards = scipy.sparse.csr_array(
        (edges.data, (edges.col, owners[allowed][edges.row])), (len(targets),) * 2
    )
    sources = np.flatnonzero(targets & (np.diff(backwards.indptr) > 0))
    return np.where(targets, 0.0, steps_from(backwards, sources))

"""The values of a fixed policy, from the linear system (I - gamma P) V = r."""

from typing import Any

import numpy as np
import scipy

from dp_envs.support.arrays import Floats, largest_magnitude, run_numbers, sums_by
from dp_planners.bellman.factored import FactoredBellman
from dp_planners.bellman.listed import DenseBellman
from dp_planners.bellman.operator import Bellman, Matrix
from dp_planners.bellman.ordering import Ordering

MOST_STATES_TO_FACTORISE = 3000
"""Up to here a factorisation is affordable even if it fills in completely."""
_KRYLOV_STEPS = 300


class ChainSolver:
    """Solves one chain after another, and remembers which method works on their kind.

    Factorising is quick where states have few neighbours in few dimensions, and ruinous where
    everything mixes. There a Krylov method is quick, so it is tried first.
    """

    def __init__(self, band: Ordering | None = None) -> None:
        self._band = band
        self._krylov_works = True

    def values(self, chain: Bellman, guess: Floats, precision: float) -> Floats | None:
        """The chain's values, or None if floats cannot tell its system from a singular one."""
        try:
            values = self._solve(chain, guess, precision)
        except (np.linalg.LinAlgError, RuntimeError):
            return None
        return values if np.isfinite(values).all() else None

    def _solve(self, chain: Bellman, guess: Floats, precision: float) -> Floats:
        if self._band is not None:
            return _solve_banded(chain, self._band)
        if chain.n_states > MOST_STATES_TO_FACTORISE and self._krylov_works:
            values, converged = _solve_by_krylov(chain, guess, precision)
            if converged or isinstance(chain, FactoredBellman):
                return values
            self._krylov_works = False
        if isinstance(chain, FactoredBellman):
            chain = chain.listed
        if isinstance(chain, DenseBellman):
            return _solve_dense(chain)
        return factorised(system(chain)).solve(chain.rewards)


def system(chain: Bellman) -> Matrix:
    """I - gamma P."""
    matrix = chain.matrix()
    moves = scipy.sparse.csr_array((_moving(matrix), matrix.indices, matrix.indptr), matrix.shape)
    return scipy.sparse.diags_array(_diagonal(chain, moves.sum(axis=1))) - chain.gamma * moves


def factorised(matrix: Matrix) -> Any:
    # Small supernodes suit the thin factors of sparse chains.
    return scipy.sparse.linalg.splu(matrix.tocsc(), relax=1, panel_size=1)


def _moving(matrix: Matrix) -> Floats:
    return np.where(matrix.indices == run_numbers(matrix.indptr), 0.0, matrix.data)


def _diagonal(chain: Bellman, moving: Floats) -> Floats:
    """1 - gamma P(s, s) as a sum, which keeps a tiny chance of leaving that 1 - p would lose."""
    leaving = moving if chain.exits is None else moving + chain.exits
    return chain.gamma * leaving + (1 - chain.gamma)


def _solve_dense(chain: DenseBellman) -> Floats:
    matrix = chain.array.copy()
    diagonal = matrix.ravel()[:: chain.n_states + 1]
    diagonal[:] = 0
    entries = _diagonal(chain, matrix.sum(axis=1))
    matrix *= -chain.gamma
    diagonal[:] = entries
    return np.linalg.solve(matrix, chain.rewards).astype(np.float64, copy=False)


def _solve_banded(chain: Bellman, band: Ordering) -> Floats:
    matrix, n_states = chain.matrix(), chain.n_states
    rows, columns = band.places[run_numbers(matrix.indptr)], band.places[matrix.indices]
    moving, below = _moving(matrix), rows - columns
    lower, upper = int(below.max(initial=0)), -int(below.min(initial=0))
    cells = (below + upper).astype(np.int64) * n_states + columns
    bands = np.zeros((lower + upper + 1, n_states))
    np.add.at(bands.ravel(), cells, -chain.gamma * moving)
    bands[upper] = _diagonal(chain, sums_by(rows, moving, n_states)[band.places])[band.order]
    return scipy.linalg.solve_banded(
        (lower, upper), bands, chain.rewards[band.order], overwrite_ab=True, check_finite=False
    )[band.places]


def _solve_by_krylov(chain: Bellman, guess: Floats, precision: float) -> tuple[Floats, bool]:
    operator = scipy.sparse.linalg.LinearOperator(
        (chain.n_states,) * 2, lambda x: x - chain.gamma * chain.expect(x), dtype=float
    )
    values, residual = guess, chain.q_values(guess) - guess
    while (size := largest_magnitude(residual)) > max(precision, chain.noise(values)):
        step, _ = scipy.sparse.linalg.bicgstab(
            operator, residual / size, rtol=1e-7, maxiter=_KRYLOV_STEPS
        )
        improved = values + size * step
        residual = chain.q_values(improved) - improved
        if not largest_magnitude(residual) < size / 100:
            return values, size <= chain.rounding(*[largest_magnitude(values)] * 2)
        values = improved
    return values, True

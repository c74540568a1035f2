"""The linear systems of a Markov chain: its values, its bias and its visits."""

from collections.abc import Callable

import numpy as np
import scipy

from dp_envs.support.arrays import Floats, run_numbers, sums_by
from dp_planners.analysis.ordering import Ordering
from dp_planners.numerics import tuning
from dp_planners.operators.bellman import Bellman, can_be_listed, is_sparse
from dp_planners.operators.operator import noise, rounding
from dp_planners.operators.storage import Matrix
from dp_planners.operators.vectors import largest_magnitude

Product = Callable[[Floats], Floats]


class ChainSolver:
    """Solves one chain after another, and remembers which method works on their kind.

    Factorising is quick where states have few neighbours in few dimensions, and ruinous where
    everything mixes. There a Krylov method is quick, so it is tried first. Each solve starts from
    `guess`, ends once the residual is within `precision`, and gives None if floats cannot tell
    the system from a singular one.
    """

    def __init__(self, band: Ordering | None = None) -> None:
        self._band, self._krylov_works = band, True

    def values(self, chain: Bellman, guess: Floats, precision: float) -> Floats | None:
        """V = r + gamma P V."""
        if band := self._band:
            return _unless_singular(lambda: _solve_banded(chain, band))

        def product(x: Floats) -> Floats:
            return x - chain.gamma * chain.storage.expect(x)

        return self._solve(chain, product, _system, chain.rewards, guess, precision)

    def gain_and_bias(self, chain: Bellman, guess: Floats, precision: float) -> Floats | None:
        """g + h = r + P h, for one closed class. With h[0] fixed at 0, its place holds g."""

        def product(x: Floats) -> Floats:
            bias = np.append(0.0, x[1:])
            return x[0] + bias - chain.storage.expect(bias)

        def system(chain: Bellman) -> Matrix:
            rest = scipy.sparse.csc_array(_system(chain))[:, 1:]
            return scipy.sparse.hstack((np.ones((chain.n_states, 1)), rest))

        return self._solve(chain, product, system, chain.rewards, guess, precision)

    def visits(self, chain: Bellman, start: Floats, precision: float) -> Floats | None:
        """x = start + gamma x P: the occupancy, or expected discounted visits to each state."""

        def product(x: Floats) -> Floats:
            return x - chain.gamma * chain.storage.carry(x)

        # From zero, the first residual would be the start, on which BiCGSTAB often breaks down.
        guess = np.full(chain.n_states, 1 / chain.n_states)
        return self._solve(chain, product, lambda each: _system(each).T, start, guess, precision)

    def _solve(
        self,
        chain: Bellman,
        product: Product,
        system: Callable[[Bellman], Matrix],
        right: Floats,
        guess: Floats,
        precision: float,
    ) -> Floats | None:
        if chain.n_states > tuning.MOST_STATES_TO_FACTORISE and self._krylov_works:
            found, converged = _solve_by_krylov(chain, product, right, guess, precision)
            if converged or not can_be_listed(chain, 0):
                return found
            self._krylov_works = False
        return _unless_singular(lambda: _solve_by_factors(system(chain), right))


def _unless_singular(solve: Callable[[], Floats]) -> Floats | None:
    try:
        solution = solve()
    except (np.linalg.LinAlgError, RuntimeError):
        return None
    return solution if np.isfinite(solution).all() else None


def _system(chain: Bellman) -> Matrix:
    """I - gamma P, sparse or dense as the chain is."""
    if is_sparse(chain):
        matrix = chain.matrix()
        moves = scipy.sparse.csr_array(
            (_moving(matrix), matrix.indices, matrix.indptr), matrix.shape
        )
        return scipy.sparse.diags_array(_diagonal(chain, moves.sum(axis=1))) - chain.gamma * moves
    matrix = chain.storage.array.copy()
    diagonal = matrix.ravel()[:: chain.n_states + 1]
    diagonal[:] = 0
    entries = _diagonal(chain, matrix.sum(axis=1))
    matrix *= -chain.gamma
    diagonal[:] = entries
    return matrix


def _moving(matrix: Matrix) -> Floats:
    return np.where(matrix.indices == run_numbers(matrix.indptr), 0.0, matrix.data)


def _diagonal(chain: Bellman, moving: Floats) -> Floats:
    """1 - gamma P(s, s) as a sum, which keeps a tiny chance of leaving that 1 - p would lose."""
    leaving = moving if chain.exits is None else moving + chain.exits
    return chain.gamma * leaving + (1 - chain.gamma)


def _solve_by_factors(system: Matrix, right: Floats) -> Floats:
    if isinstance(system, np.ndarray):
        return np.linalg.solve(system, right).astype(np.float64, copy=False)
    # Small supernodes suit the thin factors of sparse chains.
    return scipy.sparse.linalg.splu(system.tocsc(), relax=1, panel_size=1).solve(np.array(right))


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


def _solve_by_krylov(
    chain: Bellman, product: Product, right: Floats, found: Floats, precision: float
) -> tuple[Floats, bool]:
    """BiCGSTAB, restarted from the true residual, which its own estimate drifts away from."""
    system = scipy.sparse.linalg.LinearOperator((chain.n_states,) * 2, product, dtype=float)
    residual = right - product(found)
    while (size := largest_magnitude(residual)) > max(precision, noise(chain, found)):
        step, _ = scipy.sparse.linalg.bicgstab(
            system, residual / size, rtol=1e-7, maxiter=tuning.KRYLOV_STEPS
        )
        improved = found + size * step
        residual = right - product(improved)
        if not largest_magnitude(residual) < size / 100:
            return found, size <= rounding(chain, *[largest_magnitude(found)] * 2)
        found = improved
    return found, True

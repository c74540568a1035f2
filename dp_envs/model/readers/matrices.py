"""Reads transition matrices: QuantEcon's row per pair, and pymdptoolbox's matrix per action."""

from typing import Any, TypeAlias

import numpy as np
import scipy
from numpy.typing import ArrayLike

from dp_envs.model import validation
from dp_envs.model.dense import DenseRows
from dp_envs.model.readers.entries import Entries, Repairs, read_entries
from dp_envs.model.table import Table, locate_pairs
from dp_envs.model.validation import InvalidModelError
from dp_envs.support import memory, parameters
from dp_envs.support.arrays import Flags, Floats, Ints, run_numbers
from dp_envs.support.threads import in_parallel

# In quotes, since naming scipy.sparse would import it.
Matrices: TypeAlias = "ArrayLike | scipy.sparse.sparray | list[scipy.sparse.sparray]"

_LEAST_DENSE_SHARE = 0.3
_ROWS_SAMPLED_FOR_DENSITY = 100


def read_pairs(
    states: ArrayLike,
    actions: ArrayLike,
    transitions: Matrices,
    rewards: ArrayLike,
    copy: bool,
    repairs: Repairs,
) -> Table:
    matrix = _as_matrix("transitions", transitions, copy)
    state_numbers = validation.as_integers("states", states)
    action_numbers = validation.as_integers("actions", actions)
    paid = validation.as_floats("rewards", rewards, copy=copy)
    for name, array in ("states", state_numbers), ("actions", action_numbers), ("rewards", paid):
        validation.check_shape(f"{name}, one for each row of transitions,", array, matrix.shape[:1])
    n_states, n_actions = matrix.shape[1], max(int(action_numbers.max(initial=0)), 0) + 1
    validation.check_size(n_states, n_actions, matrix.size)
    return _read_rows(
        validation.checked_indices("state", state_numbers, n_states, "row {}".format),
        validation.checked_indices("action", action_numbers, n_actions, "row {}".format),
        n_actions,
        matrix,
        paid,
        repairs,
    )


def read_arrays(
    transitions: Matrices, rewards: Any, action_axis: int, copy: bool, repairs: Repairs
) -> Table:
    given_axis = parameters.integer("action_axis", action_axis, -1, 2) % 3
    matrix, shape = _stacked("transitions", transitions, copy, given_axis)
    action_axis = min(given_axis, 1)
    n_actions, n_states = shape[action_axis], shape[1 - action_axis]
    if shape[2] != n_states:
        raise _wrong_axis(given_axis, _as_given(shape, given_axis))
    validation.check_size(n_states, n_actions, matrix.size)
    indices = np.indices(shape[:2], np.int32).reshape(2, -1)
    states, actions = indices[1 - action_axis], indices[action_axis]
    if scipy.sparse.issparse(rewards):
        rewards = rewards.toarray()
    if _is_sparse_list(rewards) or validation.as_floats("rewards", rewards).ndim == 3:
        paid, reward_shape = _stacked("rewards", rewards, False, given_axis)
        if reward_shape != shape:
            right, wrong = (_as_given(each, given_axis) for each in (shape, reward_shape))
            raise InvalidModelError(f"rewards must have shape {right}, not {wrong}")
        return _read_rows_with_outcome_rewards(states, actions, n_actions, matrix, paid, repairs)
    paid = validation.as_floats("rewards", rewards)
    if paid.shape == (n_actions, n_states) != (n_states, n_actions):
        raise InvalidModelError(
            f"rewards must have shape {paid.shape[::-1]}, by state and then action: transpose them"
        )
    validation.check_shape(
        "rewards", paid, (n_states, n_actions), (n_states,), _as_given(shape, given_axis)
    )
    paid = paid[states] if paid.ndim == 1 else paid[states, actions]
    return _read_rows(states, actions, n_actions, matrix, paid, repairs)


def axes_that_fit(shape: tuple[int, ...]) -> list[int]:
    """The axes of a shape that could be the action's, the other two being the states'."""
    return [axis for axis in range(3) if shape[axis - 1] == shape[axis - 2]]


def _as_given(shape: tuple[int, ...], action_axis: int) -> tuple[int, ...]:
    return (shape[0], shape[2], shape[1]) if action_axis == 2 else shape


def _wrong_axis(action_axis: int, shape: tuple[int, ...]) -> InvalidModelError:
    expected = ("(A, S, S)", "(S, A, S)", "(S, S, A)")[action_axis]
    advice = "".join(f". Pass action_axis={axis}" for axis in axes_that_fit(shape))
    return InvalidModelError(
        f"transitions must have shape {expected} with action_axis={action_axis}, "
        f"not {shape}{advice}"
    )


def _read_rows(
    states: Ints, actions: Ints, n_actions: int, matrix: Any, rewards: Floats, repairs: Repairs
) -> Table:
    legal = rewards != -np.inf
    if not legal.all():
        _check_some_action_is_left(states, legal)
        states, actions = states[legal], actions[legal]
        matrix, rewards = matrix[legal], rewards[legal]
    n_states, locate = matrix.shape[1], locate_pairs(states, actions)
    dense = _dense_form(matrix)
    # Dense rows cannot end an episode, which a state with no action must.
    if (
        dense is None
        or not np.bincount(states, minlength=n_states).all()
        or (repairs.zero_rows and not (dense > 0).any(axis=1).all())
    ):
        entries = _entries(scipy.sparse.csr_array(matrix), rewards=rewards)
        return read_entries(states, actions, entries, (n_states, n_actions), locate, repairs)
    probabilities = validation.normalised_matrix(dense, locate, repairs.normalize)
    validation.check_rewards(rewards, locate)
    rows = DenseRows(n_states=n_states, rewards=rewards, probabilities=probabilities)
    return Table.from_pairs(states, actions, n_actions, rows)


def _read_rows_with_outcome_rewards(
    states: Ints, actions: Ints, n_actions: int, matrix: Any, rewards: Any, repairs: Repairs
) -> Table:
    matrix = scipy.sparse.csr_array(matrix, copy=True)
    matrix.eliminate_zeros()
    entry_rows = run_numbers(matrix.indptr)
    forbidden = np.zeros(len(states), bool)
    forbidden[(rewards == -np.inf).nonzero()[0]] = True
    # On an outcome that cannot happen, -inf forbids only a row with no outcomes at all.
    forbidden[entry_rows] = False
    paid = rewards[entry_rows, matrix.indices] if matrix.nnz else np.zeros(0)
    forbidden[entry_rows[paid == -np.inf]] = True
    legal = ~forbidden
    _check_some_action_is_left(states, legal)
    states, actions, size = states[legal], actions[legal], (matrix.shape[1], n_actions)
    entries = _entries(matrix[legal], outcome_rewards=paid[legal[entry_rows]])
    return read_entries(states, actions, entries, size, locate_pairs(states, actions), repairs)


def _check_some_action_is_left(states: Ints, legal: Flags) -> None:
    """Such a state is meant to be avoided, so it must not pass for one that ends the episode."""
    stranded = np.setdiff1d(states[~legal], states[legal])
    if len(stranded):
        raise InvalidModelError(
            f"state {stranded[0]}: every action has the reward -inf, so none is legal. "
            "If the episode ends there, let it stay for a reward of 0"
        )


def _entries(matrix: Any, **rewards: Any) -> Entries:
    starts = matrix.indptr.astype(np.int32, copy=False)
    return Entries(starts, matrix.indices, matrix.data, **rewards)


def _dense_form(matrix: Any) -> Floats | None:
    """The matrix as an array, if that is the quicker form and costs no copy."""
    n_rows, n_states = matrix.shape
    if not n_rows:
        return None
    if isinstance(matrix, np.ndarray):
        sample = matrix[:: 1 + n_rows // _ROWS_SAMPLED_FOR_DENSITY]
        return matrix if np.count_nonzero(sample) >= _LEAST_DENSE_SHARE * sample.size else None
    if matrix.nnz != n_rows * n_states or (np.diff(matrix.indptr) != n_states).any():
        return None
    columns = matrix.indices.reshape(matrix.shape)
    in_order = np.arange(n_states, dtype=columns.dtype)
    if all(in_parallel(lambda i, j: (columns[i:j] == in_order).all(), n_rows, matrix.nnz)):
        return matrix.data.reshape(matrix.shape)
    return None


def _as_matrix(name: str, matrix: Any, copy: bool) -> Any:
    """A two-dimensional array or CSR array of 64-bit floats."""
    if not scipy.sparse.issparse(matrix):
        matrix = validation.as_floats(name, matrix, copy=copy)
    elif matrix.ndim == 2:
        # A conversion has already copied.
        copy &= matrix.format == "csr"
        matrix = scipy.sparse.csr_array(matrix, copy=copy)
        matrix.data = validation.as_floats(name, matrix.data)
        if (np.diff(matrix.indptr) < 0).any():
            raise InvalidModelError(f"the index pointers of {name} must not decrease")
    if matrix.ndim != 2:
        raise InvalidModelError(f"{name} must have two axes, not shape {matrix.shape}")
    return matrix


def _stacked(name: str, blocks: Any, copy: bool, action_axis: int) -> tuple[Any, tuple[int, ...]]:
    """Three axes, with the next state's last, flattened to a matrix; and their shape."""
    if _is_sparse_list(blocks):
        blocks = (
            [_as_matrix(name, each, False).T for each in blocks] if action_axis == 2 else blocks
        )
        matrices = [scipy.sparse.csr_array(_as_matrix(name, each, copy=False)) for each in blocks]
        for matrix in matrices:
            validation.check_shape(f"each matrix of {name}", matrix, matrices[0].shape)
        return scipy.sparse.vstack(matrices, format="csr"), (len(matrices), *matrices[0].shape)
    array = blocks
    if not scipy.sparse.issparse(blocks):
        array = validation.as_floats(name, list(blocks) if _is_boxed(blocks) else blocks, copy=copy)
    if array.ndim != 3:
        raise InvalidModelError(f"{name} must have three axes, not shape {array.shape}")
    if action_axis == 2:
        memory.require(8 * array.size, f"moving the action axis of {name}")
        array = array.transpose((0, 2, 1))
    flat = array.reshape(array.shape[0] * array.shape[1], array.shape[2])
    return _as_matrix(name, flat, copy=False), array.shape


def _is_boxed(blocks: object) -> bool:
    return isinstance(blocks, np.ndarray) and blocks.dtype == object and blocks.ndim == 1


def _is_sparse_list(blocks: Any) -> bool:
    listed = isinstance(blocks, list | tuple) or _is_boxed(blocks)
    return listed and any(map(scipy.sparse.issparse, blocks))

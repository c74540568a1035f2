"""Synchronous backups of a model that is copied to the GPU once."""

from copy import copy
from functools import cached_property
from typing import Any

import numpy as np

from dp_envs.support.arrays import Floats, Ints
from dp_planners.devices.cuda import kernels, stage_kernel
from dp_planners.devices.cuda.memory import Vector, Workspace
from dp_planners.operators.bellman import Bellman, can_be_listed, entries_of, is_sparse
from dp_planners.operators.operator import Backup, Operator
from dp_planners.operators.pairs import Policy
from dp_planners.operators.stage import NONE_CANCELLED, Stage, Ties, stage_precision
from dp_planners.operators.vectors import Reductions

_WARP = 32
_ENTRIES_PER_LANE = 3
_BYTES_OF_VECTORS_PER_STATE = 80


class CudaOperator(Operator):
    def __init__(self, host: Bellman, workspace: Workspace, vectors: Reductions) -> None:
        self._host, self._workspace, self.vectors = host, workspace, vectors
        self.gamma, self.facts = host.gamma, host.facts
        self.n_states, self.n_pairs = host.n_states, host.n_pairs
        rows: list[Ints | Floats]
        starts: Ints
        if can_be_listed(host, 0) and not is_sparse(host):
            starts = np.arange(host.n_pairs + 1, dtype=np.int64) * host.n_states
            rows = [starts, np.zeros(0, np.int32), host.storage.array.ravel()]
        else:
            starts, columns, weights = entries_of(host)
            rows = [starts.view(np.int32), columns.view(np.int32), weights]
        arrays = host.first_pair, *rows, host.rewards
        needed = sum(array.nbytes for array in arrays)
        workspace.require(needed + _BYTES_OF_VECTORS_PER_STATE * self.n_states)
        first_pair, *self._rows = map(workspace.upload, arrays)
        self._first_pair = Vector(workspace, first_pair, [])
        self._most_pairs = int(host.pairs.counts.max())
        per_lane = len(rows[2]) / host.n_pairs / _ENTRIES_PER_LANE
        self._lanes = min(_power_of_two(per_lane), _WARP, workspace.threads)

    def backup(self, values: Any) -> Backup:
        workspace = self._workspace
        slots = min(_power_of_two(self._most_pairs), workspace.threads // self._lanes)
        new_values: Any = workspace.vector(len(values))
        pairs: Any = workspace.vector(len(values), np.int32)
        model = self._first_pair.array, self._most_pairs, *self._rows, self.gamma
        below, above, fall, rise = workspace.summarise(
            kernels.back_up, *model, self._lanes, slots, values.array, new_values.array, pairs.array
        )
        new_values.extremes = -below, above
        return Backup(new_values, pairs, -fall, rise)

    def step_back(self, later: Stage, ties: Ties, out: Stage) -> None:
        workspace, types = self._workspace, (np.float64, np.float64, np.int32)
        vectors = [workspace.vector(self.n_states, each) for each in (*types, *types[:2])]
        values, errors, pairs, new_values, new_errors = arrays = [each.array for each in vectors]
        for array, given, dtype in zip((values, errors, pairs), later, types, strict=True):
            array.copy_to_device(np.ascontiguousarray(given, dtype))
        model = self._first_pair.array, *self._rows, self._cancelled, self.gamma
        workspace.launch(
            stage_kernel.decide_all, *model, stage_precision(self._host), *ties, *arrays
        )
        for array, wanted in zip((new_values, new_errors, pairs), out, strict=True):
            array.copy_to_host(wanted)

    @cached_property
    def _cancelled(self) -> kernels.DeviceArray:
        cancelled = self._host.cancelled
        return self._workspace.upload(NONE_CANCELLED if cancelled is None else cancelled)

    def following(self, policy: Policy | Vector) -> Operator:
        if not isinstance(policy, Vector):
            return CudaOperator(self._host.following(policy), self._workspace, self.vectors)
        # A backup's own pairs are already here, and their rows are read where they lie.
        chain = copy(self)
        chain._first_pair, chain._most_pairs, chain.n_pairs = policy, 1, self.n_states
        return chain


def _power_of_two(at_most: float) -> int:
    return 1 << max(int(at_most).bit_length() - 1, 0)

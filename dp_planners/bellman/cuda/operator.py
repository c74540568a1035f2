"""The Bellman operator on the GPU: synchronous backups of a model that is copied there once."""

from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, NamedTuple, NoReturn

import numpy as np

from dp_planners.bellman.cuda import kernels
from dp_planners.bellman.cuda.memory import Vector, Workspace
from dp_planners.bellman.factored import FactoredBellman
from dp_planners.bellman.listed import DenseBellman, SparseBellman
from dp_planners.bellman.operator import Backup, Bellman
from dp_planners.errors import DeviceError

_WARP = 32
_ENTRIES_PER_LANE = 3
_BYTES_OF_VECTORS_PER_STATE = 80


class _Model(NamedTuple):
    first_pair: Any
    starts: Any
    columns: Any
    weights: Any
    rewards: Any


@dataclass(frozen=True, eq=False, kw_only=True)
class CudaBellman(Bellman):
    workspace: Workspace
    host: Bellman
    parent: "CudaBellman | None" = None
    chosen: Vector | None = None
    """With these two, the operator of a policy, which reads its parent's rows where they lie."""

    on_cpu = False

    @classmethod
    def of(cls, host: Bellman, workspace: Workspace) -> "CudaBellman":
        host = host.listed if isinstance(host, FactoredBellman) else host
        shared = {field.name: getattr(host, field.name) for field in fields(Bellman)}
        return cls(workspace=workspace, host=host, **shared)

    def backup(self, values: Any) -> Backup:
        first_pair, *rows = (self.parent or self)._model
        most_pairs, lanes, slots = (self.parent or self)._shape(self.chosen is not None)
        new_values: Any = self.workspace.vector(len(values))
        pairs: Any = self.workspace.vector(len(values), np.int32)
        below, above, fall, rise = self.workspace.summarise(
            kernels.back_up,
            first_pair if self.chosen is None else self.chosen.array,
            most_pairs,
            *rows,
            self.gamma,
            lanes,
            slots,
            values.array,
            new_values.array,
            pairs.array,
        )
        new_values.extremes = -below, above
        return Backup(new_values, pairs, -fall, rise)

    def following(self, policy: Any) -> Bellman:
        if isinstance(policy, Vector):
            return replace(self, parent=self.parent or self, chosen=policy)
        return self.of(self.host.following(policy), self.workspace)

    def count_differences(self, pairs: Any, others: Any) -> int:
        return int(pairs.count_differences(others))

    @property
    def n_entries(self) -> int:
        return self.host.n_entries

    @property
    def prefers_in_place(self) -> bool:
        return False

    def _refuse(self, *_: Any, **__: Any) -> NoReturn:
        raise DeviceError(
            "device='cuda' runs synchronous backups of V alone, and this planner asks for more: "
            "use device='cpu'"
        )

    expect = carry = matrix = sweep = sweep_q = _taken = _mixed = _refuse

    def _shape(self, one_pair: bool) -> tuple[int, int, int]:
        """The most pairs of a state, the threads for each row, and the rows read at once."""
        threads = self.workspace.threads
        most_pairs = 1 if one_pair else self._most_pairs
        lanes = min(
            _power_of_two(self.n_entries / self.n_pairs / _ENTRIES_PER_LANE), _WARP, threads
        )
        return most_pairs, lanes, min(_power_of_two(most_pairs), threads // lanes)

    @cached_property
    def _most_pairs(self) -> int:
        return int(self.pair_counts.max())

    @cached_property
    def _model(self) -> _Model:
        host = self.host
        rows: tuple[Any, Any, Any]
        if isinstance(host, DenseBellman):
            starts = np.arange(host.n_pairs + 1, dtype=np.int64) * host.n_states
            rows = starts, np.zeros(0, np.int32), host.array.ravel()
        else:
            assert isinstance(host, SparseBellman)
            rows = host.starts, host.columns, host.weights
        arrays = host.first_pair, *rows, host.rewards
        needed = sum(array.nbytes for array in arrays)
        self.workspace.require(needed + _BYTES_OF_VECTORS_PER_STATE * self.n_states)
        return _Model(*map(self.workspace.upload, arrays))


def _power_of_two(at_most: float) -> int:
    return 1 << max(int(at_most).bit_length() - 1, 0)

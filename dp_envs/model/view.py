"""The read-only `P` view: Gymnasium's nested dicts, built on demand."""

from collections.abc import Iterator, Mapping
from operator import index
from typing import TYPE_CHECKING, TypeVar

from dp_envs.model.rows import Outcome

if TYPE_CHECKING:
    from dp_envs.model.mdp import MDP

Value = TypeVar("Value")


class _Numbered(Mapping[int, Value]):
    """A mapping whose keys are 0 to len - 1."""

    def __iter__(self) -> Iterator[int]:
        return iter(range(len(self)))

    def _key(self, key: object) -> int:
        if not hasattr(key, "__index__") or not 0 <= index(key) < len(self):
            raise KeyError(key)
        return index(key)


class ActionsView(_Numbered[list[Outcome]]):
    """`P[state]`: every action's list of (probability, next state, reward, terminated)."""

    def __init__(self, mdp: "MDP", state: int) -> None:
        self._table, self._state = mdp.table, state

    def __len__(self) -> int:
        return self._table.n_actions

    def __getitem__(self, action: int) -> list[Outcome]:
        row = self._table.row_numbers.item(self._state, self._key(action))
        return self._table.rows.outcomes(row)

    def __repr__(self) -> str:
        return repr(dict(self))


class TableView(_Numbered[ActionsView]):
    """`P`. It carries its model, so solving it and solving the environment agree."""

    def __init__(self, mdp: "MDP") -> None:
        self.mdp = mdp

    def __len__(self) -> int:
        return self.mdp.n_states

    def __getitem__(self, state: int) -> ActionsView:
        return ActionsView(self.mdp, self._key(state))

    def __repr__(self) -> str:
        return f"<P table of {self.mdp!r}>"

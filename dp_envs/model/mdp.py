"""A finite Markov decision process, and the ways to make one."""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from dp_envs.interop.environment import Env, declared_gamma, declared_start, layout_of, table_owner
from dp_envs.layouts.labels import Coordinates
from dp_envs.layouts.layout import Layout, natural_layout
from dp_envs.model import validation
from dp_envs.model.factored import Factor
from dp_envs.model.readers.factors import read_factors
from dp_envs.model.readers.function import Actions, OutcomeFunction, explore
from dp_envs.model.readers.matrices import read_arrays, read_pairs
from dp_envs.model.readers.nested import read_nested
from dp_envs.model.readers.outcomes import read_outcomes
from dp_envs.model.rows import FieldsOnly
from dp_envs.model.table import Table
from dp_envs.model.view import TableView
from dp_envs.support import parameters
from dp_envs.support.arrays import Flags, Floats, read_only


@dataclass(frozen=True, eq=False, repr=False)
class MDP(FieldsOnly):
    """An immutable model. Make one with a `from_...` reader.

    Every reader takes `gamma`, the model's own discount, and `start`, a state or a distribution
    over states (uniform by default).
    """

    table: Table
    state_labels: Sequence[Hashable]
    action_labels: Sequence[Hashable]
    gamma: float | None = None
    _start: Floats | None = None
    _layout: Layout | None = None

    @classmethod
    def from_table(
        cls, P: Any, *, gamma: float | None = None, start: ArrayLike | None = None
    ) -> "MDP":
        """Read `P[s][a] = [(probability, next_state, reward, terminated), ...]`, dicts or lists.

        A missing action or an empty list is illegal. A state with no action is worth 0.
        """
        if isinstance(P, TableView):
            return P.mdp.replace(gamma=gamma, start=start)
        return cls._of(read_nested(P), gamma, start)

    @classmethod
    def from_env(
        cls, env: Env, *, gamma: float | None = None, start: ArrayLike | None = None
    ) -> "MDP":
        """Read an environment's table, mask, start distribution, discount and layout.

        A wrapper that may change the problem is refused, unless it has a `P` of its own.
        """
        owner = table_owner(env)
        if isinstance(owner.P, TableView):
            return cls.from_table(owner.P, gamma=gamma, start=start)
        gamma = declared_gamma(owner) if gamma is None else gamma
        start = declared_start(owner) if start is None else start
        mdp = cls.from_table(owner.P, gamma=gamma, start=start)
        return mdp.replace(layout=layout_of(env, mdp.n_states, mdp.n_actions))

    @classmethod
    def from_pairs(
        cls,
        states: ArrayLike,
        actions: ArrayLike,
        transitions: Any,
        rewards: ArrayLike,
        *,
        gamma: float | None = None,
        start: ArrayLike | None = None,
        copy: bool = True,
    ) -> Self:
        """Read one row for each legal pair; `transitions` is a sparse or dense (pairs, S) array.

        A reward of -inf marks an illegal pair. `copy=False` hands the arrays over: they must
        not be changed afterwards.
        """
        return cls._of(read_pairs(states, actions, transitions, rewards, copy), gamma, start)

    @classmethod
    def from_arrays(
        cls,
        transitions: Any,
        rewards: Any,
        action_axis: int = 0,
        *,
        gamma: float | None = None,
        start: ArrayLike | None = None,
        copy: bool = True,
    ) -> Self:
        """Read (A, S, S) transitions, or a list of sparse matrices; (S, A, S) with `action_axis=1`.

        Rewards are (S, A), (S,) or shaped like the transitions; -inf marks an illegal action.
        """
        return cls._of(read_arrays(transitions, rewards, action_axis, copy), gamma, start)

    @classmethod
    def from_outcomes(
        cls,
        probabilities: ArrayLike,
        next_states: ArrayLike,
        rewards: ArrayLike,
        terminated: ArrayLike = False,
        *,
        action_mask: ArrayLike | None = None,
        gamma: float | None = None,
        start: ArrayLike | None = None,
    ) -> Self:
        """Read `P` as four arrays that broadcast to (S, A, outcomes).

        The outcomes of an action that the (S, A) mask rules out are what it does if taken anyway.
        """
        table = read_outcomes(probabilities, next_states, rewards, terminated, action_mask)
        return cls._of(table, gamma, start)

    @classmethod
    def from_function(
        cls,
        outcomes: OutcomeFunction,
        starts: Iterable[Any],
        actions: Actions,
        *,
        gamma: float | None = None,
        start: ArrayLike | None = None,
        max_states: int = 1_000_000,
    ) -> Self:
        """Explore what `outcomes(state, action)` reaches from `starts`, with any hashable labels.

        `outcomes` returns (probability, next_state, reward, terminated) tuples. `actions` is a
        collection, or a function of the state. `starts` is a collection of equally likely
        states, or a dict of their probabilities.
        """
        found = explore(outcomes, starts, actions, max_states)
        mdp = cls(found.table, found.states, found.actions)
        return mdp.replace(gamma=gamma, start=found.start if start is None else start)

    @classmethod
    def from_factors(
        cls,
        post_levels: Sequence[ArrayLike],
        rewards: ArrayLike,
        factors: Sequence[Factor | ArrayLike],
        *,
        action_mask: ArrayLike | None = None,
        gamma: float | None = None,
        start: ArrayLike | None = None,
    ) -> Self:
        """Read a decision after which the state's components change independently.

        Action a in state s pays `rewards[s, a]` and puts component k at `post_levels[k][s, a]`;
        `factors[k]`, a `Factor` or just its matrix, takes it from there. States are numbered
        with the last component changing fastest. No joint table is built.
        """
        table, shape = read_factors(post_levels, rewards, factors, action_mask)
        return cls._of(table, gamma, start).replace(state_labels=Coordinates(shape))

    @classmethod
    def _of(cls, table: Table, gamma: float | None, start: ArrayLike | None) -> Self:
        mdp = cls(table, range(table.n_states), range(table.n_actions))
        return mdp.replace(gamma=gamma, start=start)

    def replace(
        self,
        *,
        gamma: float | None = None,
        start: ArrayLike | None = None,
        state_labels: Sequence[Hashable] | None = None,
        action_labels: Sequence[Hashable] | None = None,
        layout: Layout | None = None,
    ) -> Self:
        """The same transitions with another discount, start, labels or layout."""
        changes: dict[str, Any] = {}
        if gamma is not None:
            changes["gamma"] = parameters.probability("gamma", gamma)
        if start is not None:
            changes["_start"] = _start_distribution(start, self.n_states)
        if state_labels is not None:
            changes["state_labels"] = _labels("state_labels", state_labels, self.n_states)
        if action_labels is not None:
            changes["action_labels"] = _labels("action_labels", action_labels, self.n_actions)
        if layout is not None and layout.size != (size := (self.n_states, self.n_actions)):
            raise ValueError(f"layout must have {size} states and actions, not {layout.size}")
        # A layout names the states and the actions, so new labels outdate it.
        if layout is not None or state_labels is not None or action_labels is not None:
            changes["_layout"] = layout
        return replace(self, **changes) if changes else self

    def unmasked(self) -> Self:
        """The model in which every action is legal, and does what `step` does with it."""
        if len(self.table.actions) == self.n_states * self.n_actions:
            return self
        return replace(self, table=self.table.unmasked())

    @property
    def n_states(self) -> int:
        return self.table.n_states

    @property
    def n_actions(self) -> int:
        return self.table.n_actions

    @property
    def action_mask(self) -> Flags:
        """Shape (S, A): which actions are legal."""
        return read_only(self.table.mask)

    @property
    def start(self) -> Floats:
        """Shape (S,): the probability that an episode starts in each state."""
        if self._start is None:
            return read_only(np.full(self.n_states, 1 / self.n_states))
        return read_only(self._start)

    @cached_property
    def layout(self) -> Layout:
        """How tables and pictures set out the states: as given, else as the labels suggest."""
        return self._layout or natural_layout(self.state_labels, self.action_labels)

    @property
    def P(self) -> TableView:
        return TableView(self)

    def state_index(self, label: Hashable) -> int:
        """The number of the state with this label."""
        try:
            if isinstance(self.state_labels, tuple):
                return self._state_numbers[label]
            return self.state_labels.index(label)
        except (KeyError, TypeError, ValueError):
            raise ValueError(f"no state has the label {label!r}") from None

    @cached_property
    def _state_numbers(self) -> dict[Hashable, int]:
        return {label: state for state, label in enumerate(self.state_labels)}

    def __repr__(self) -> str:
        return f"MDP({self.n_states:,} states, {self.n_actions:,} actions, gamma={self.gamma})"


def _start_distribution(start: ArrayLike, n_states: int) -> Floats:
    given = validation.as_floats("start", start, copy=True)
    if given.ndim == 0:
        distribution = np.zeros(n_states)
        distribution[parameters.integer("start", start, 0, n_states - 1)] = 1
        return distribution
    validation.check_shape("start", given, (n_states,))
    return validation.normalised_matrix(given[None], lambda _: "start")[0]


def _labels(name: str, labels: Sequence[Hashable], count: int) -> Sequence[Hashable]:
    if len(labels) != count:
        raise ValueError(f"{name} must hold {count} labels, not {len(labels)}")
    return labels if isinstance(labels, Coordinates | range) else tuple(labels)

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
from dp_envs.model.readers.matrices import Matrices, read_arrays, read_pairs
from dp_envs.model.readers.nested import NestedTable, read_nested
from dp_envs.model.readers.outcomes import read_outcomes
from dp_envs.model.rows import FieldsOnly
from dp_envs.model.table import Table
from dp_envs.model.view import TableView
from dp_envs.support import parameters
from dp_envs.support.arrays import Flags, Floats, read_only


@dataclass(frozen=True, eq=False, repr=False)
class MDP(FieldsOnly):
    """An immutable model. Make one with a `from_...` reader.

    Attributes:
        table: The transitions and rewards, as they are stored.
        state_labels: A name for each state; by default its number.
        action_labels: A name for each action; by default its number.
        gamma: The model's own discount, if it has one.
    """

    table: Table
    state_labels: Sequence[Hashable]
    action_labels: Sequence[Hashable]
    gamma: float | None = None
    _start: Floats | None = None
    _layout: Layout | None = None

    @classmethod
    def from_table(
        cls, P: NestedTable, *, gamma: float | None = None, start: ArrayLike | None = None
    ) -> "MDP":
        """Read `P[s][a] = [(probability, next_state, reward, terminated), ...]`, dicts or lists.

        A missing action or an empty list is illegal. A state with no action is worth 0.

        Args:
            P: The table, with states and actions numbered from 0.
            gamma: The model's own discount.
            start: A state, or a distribution over states; uniform by default.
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

        Args:
            env: A single environment with a table `P`.
            gamma: A discount to use in place of the environment's.
            start: A state or a distribution to use in place of the environment's.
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
        transitions: Matrices,
        rewards: ArrayLike,
        *,
        gamma: float | None = None,
        start: ArrayLike | None = None,
        copy: bool = True,
    ) -> Self:
        """Read one row for each legal pair, as QuantEcon does.

        Args:
            states: Shape (pairs,): each row's state.
            actions: Shape (pairs,): each row's action.
            transitions: Shape (pairs, S), sparse or dense: the probability of each next state.
            rewards: Shape (pairs,). A reward of -inf marks an illegal pair.
            gamma: The model's own discount.
            start: A state, or a distribution over states; uniform by default.
            copy: With False the arrays are handed over, and must not be changed afterwards.
        """
        return cls._of(read_pairs(states, actions, transitions, rewards, copy), gamma, start)

    @classmethod
    def from_arrays(
        cls,
        transitions: Matrices,
        rewards: Matrices,
        action_axis: int = 0,
        *,
        gamma: float | None = None,
        start: ArrayLike | None = None,
        copy: bool = True,
    ) -> Self:
        """Read one transition matrix for each action, as pymdptoolbox does.

        Args:
            transitions: An (A, S, S) array, or a list of sparse matrices.
            rewards: (S, A), (S,) or shaped like the transitions; -inf marks an illegal action.
            action_axis: 1 if the transitions are (S, A, S).
            gamma: The model's own discount.
            start: A state, or a distribution over states; uniform by default.
            copy: With False the arrays are handed over, and must not be changed afterwards.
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

        Args:
            probabilities: The probability of each outcome.
            next_states: Where it leads.
            rewards: What it pays.
            terminated: Whether it ends the episode.
            action_mask: Shape (S, A): which actions are legal. The outcomes of the others are what
                they do if taken anyway.
            gamma: The model's own discount.
            start: A state, or a distribution over states; uniform by default.
        """
        table = read_outcomes(probabilities, next_states, rewards, terminated, action_mask)
        return cls._of(table, gamma, start)

    @classmethod
    def from_function(
        cls,
        outcomes: OutcomeFunction,
        starts: Iterable[Hashable],
        actions: Actions,
        *,
        gamma: float | None = None,
        start: ArrayLike | None = None,
        max_states: int = 1_000_000,
    ) -> Self:
        """Explore the states that a function can reach, with any hashable labels.

        Args:
            outcomes: Given (state, action), it returns (probability, next_state, reward,
                terminated) tuples.
            starts: A collection of equally likely states, or a dict of their probabilities.
            actions: A collection, or a function of the state that returns one.
            gamma: The model's own discount.
            start: A state's number or a distribution, to use in place of that of `starts`.
            max_states: Exploring is refused beyond this many.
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

        States are numbered with the last component changing fastest. No joint table is built.

        Args:
            post_levels: For each component, an (S, A) array of the level at which the action puts
                it.
            rewards: Shape (S, A): what the decision itself pays.
            factors: For each component, the `Factor`, or just its matrix, that takes it from there.
            action_mask: Shape (S, A): which actions are legal.
            gamma: The model's own discount.
            start: A state, or a distribution over states; uniform by default.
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
        """The same transitions, with whatever is given changed.

        Args:
            gamma: The model's own discount.
            start: A state, or a distribution over states.
            state_labels: A name for each state.
            action_labels: A name for each action.
            layout: How tables and pictures set out the states. New labels with no layout get the
                one that they suggest.
        """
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
        """S, the number of states."""
        return self.table.n_states

    @property
    def n_actions(self) -> int:
        """A, the number of actions, legal or not."""
        return self.table.n_actions

    @property
    def action_mask(self) -> Flags:
        """Shape (S, A): which actions are legal."""
        return read_only(self.table.mask)

    @property
    def knows_start(self) -> bool:
        """Whether `start` was given, and is not merely uniform for want of one."""
        return self._start is not None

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
        """Gymnasium's table: `P[s][a]` lists (probability, next state, reward, terminated)."""
        return TableView(self)

    def state_index(self, label: Hashable) -> int:
        """The number of the state whose label is `label`."""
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

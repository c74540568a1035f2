"""Asks an agent that is code, a function or an object with `predict`, what it would do."""

import inspect
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dp_envs.interop.interface import Interface, StateNumber
from dp_envs.interop.observations import Observer, stacked
from dp_envs.support.arrays import Flags
from dp_planners.solving.solution import Solution

_BATCH = 4096
_STATES_ASKED_TWICE = 64


def is_agent(policy: Any) -> bool:
    """Whether a policy goes by observations. A table goes by state numbers."""
    return not isinstance(policy, Solution) and (hasattr(policy, "predict") or callable(policy))


def as_array(answer: Any) -> Any:
    """A PyTorch tensor as a NumPy array, and anything else as it is."""
    return answer.detach().cpu().numpy() if hasattr(answer, "detach") else answer


def called(function: Any, observation: Any) -> NDArray[Any]:
    """A function's action as a 0-d array, or its probability for each action."""
    answer = function(observation)
    if isinstance(answer, tuple) and len(answer) == 2 and isinstance(answer[1], tuple | None):
        answer = answer[0]  # The function is a model's predict.
    return np.array(as_array(answer)).squeeze()


class Predictor:
    """Calls Stable-Baselines3's `predict` with those of its arguments that a model takes."""

    def __init__(self, model: Any) -> None:
        self._predict = model.predict
        taken = inspect.signature(model.predict).parameters
        self._names = set(taken)
        if any(each.kind is each.VAR_KEYWORD for each in taken.values()):
            self._names.add("deterministic")
        self.takes_masks = "action_masks" in taken

    def __call__(self, observations: Sequence[Any], **offered: Any) -> tuple[NDArray[Any], Any]:
        """The actions for a batch, and the model's memory."""
        offered["deterministic"] = True
        options = {name: value for name, value in offered.items() if name in self._names}
        answer = self._predict(stacked(observations), **options)
        actions, memory = answer if isinstance(answer, tuple) else (answer, None)
        actions = np.asarray(as_array(actions))
        if actions.size != len(observations):
            raise ValueError(
                f"predict() must return one action for each of {len(observations)} observations, "
                f"not shape {actions.shape}"
            )
        return actions.reshape(-1), memory


@dataclass(frozen=True)
class Observing:
    """An agent, and what shows it the states. With no observer it sees their numbers."""

    agent: Any
    observer: Observer | None
    interface: Interface | None = None
    """Given if the agent answers with the environment's own actions, and not their numbers."""

    def answers(self, mask: Flags) -> Any:
        """What the agent does in each state, unchecked."""
        states = range(len(mask))
        sample = states[:: 1 + len(states) // _STATES_ASKED_TWICE]
        if self.observer is not None:
            self.observer.check_repeatable(sample)
        batches = [states[first : first + _BATCH] for first in states[::_BATCH]]
        if hasattr(self.agent, "predict"):
            actions = np.concatenate([self._predicted(batch, mask[batch]) for batch in batches])
            return actions if self.interface is None else list(map(self._numbered, actions))
        answers = [answer for batch in batches for answer in self._called(batch)]
        for state, again in zip(sample, self._called(sample), strict=True):
            if answers[state].tobytes() != again.tobytes():
                raise ValueError(
                    f"state {state}: the policy answered {answers[state]} and then {again}. "
                    "One that acts at random must return its probability for each action"
                )
        return answers if self.interface is None else list(map(self._numbered, answers))

    def _numbered(self, answer: NDArray[Any]) -> Any:
        return (
            answer if answer.ndim or not self.interface else self.interface.number_of(answer.item())
        )

    def _called(self, states: range) -> list[NDArray[Any]]:
        return [called(self.agent, observation) for observation in self._observations(states)]

    def _predicted(self, states: range, masks: Flags) -> NDArray[Any]:
        predict = Predictor(self.agent)
        own_masks = self.observer.masks(states) if self.observer and predict.takes_masks else None
        masks = masks if own_masks is None else own_masks
        actions, memory = predict(self._observations(states), action_masks=masks)
        if memory is not None:
            raise ValueError(
                f"{type(self.agent).__name__} carries a state from step to step, so no table "
                "says how it acts. Estimate its return with rollout()"
            )
        return actions

    def _observations(self, states: range) -> Sequence[Any]:
        if self.observer is None:
            return list(map(StateNumber, states))
        return self.observer.observations(states)

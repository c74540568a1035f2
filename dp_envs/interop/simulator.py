"""Copies an environment's state, and puts it back, so that one step can be tried after another.

A state is the pickled attributes of the environment and its wrappers. The bytes never leave the
process, so whatever pickle cannot or should not copy, such as a lambda or a window, is shared.
"""

import hashlib
import io
import pickle
import random
import sys
import types
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext, redirect_stdout
from enum import Enum
from itertools import pairwise
from typing import Any

import gymnasium as gym
import numpy as np

Attributes = list[dict[str, Any]]
"""Those of each layer."""

_NOT_STATE = frozenset(
    "P env spec metadata render_mode action_space observation_space _action_space "  # noqa: SIM905
    "_observation_space _metadata _cached_spec _saved_kwargs _ezpickle_args _ezpickle_kwargs "
    "_np_random _np_random_seed".split()
)
_GENERATORS = np.random.Generator, np.random.RandomState, random.Random
_SHARED = type, types.FunctionType, types.ModuleType, Enum, np.dtype, gym.Space, io.IOBase
_SHARED_PACKAGES = ("pygame", "_thread", "dp_envs.model", "dp_envs.narration", "dp_envs.rendering")
_PICKLING_METHODS = "__reduce__", "__reduce_ex__", "__getstate__", "__slots__"
_PLAIN = frozenset((bool, int, float, str, bytes, types.NoneType))


class Simulator:
    """Some layers of an environment, outermost first. Any that lie between them are bypassed."""

    clock_limit: int | None = None
    """The step at which a clock that states leave out cuts the episode off."""
    skips_observations = False
    action_names: tuple[str, ...] = ()

    def __init__(self, layers: Sequence[Any]) -> None:
        self.layers, self._shared = list(layers), list(layers)
        self._places = {id(layer): place for place, layer in enumerate(layers)}
        self._fixed = _NOT_STATE
        self.uncopied = sorted(
            name for each in self._attributes() for name in each if not self._copies(each[name])
        )
        self._fixed |= set(self.uncopied)

    @contextmanager
    def borrowed(self) -> Iterator[Any]:
        """The outermost layer, to play unseen. Afterwards every layer is as it was."""
        before = [dict(vars(layer)) for layer in self.layers]
        try:
            self.restore(self.snapshot())
            for outer, inner in pairwise(self.layers):
                outer.env = inner
            if "render_mode" in before[-1]:
                self.layers[-1].render_mode = None
            with redirect_stdout(io.StringIO()):
                yield self.layers[0]
        finally:
            for layer, attributes in zip(self.layers, before, strict=True):
                vars(layer).clear()
                vars(layer).update(attributes)

    def set_clock(self, steps: int) -> None:
        """Make it as if so many steps had been taken, if there is a `clock_limit`."""

    def unobserved(self) -> AbstractContextManager[None]:
        """Meanwhile, if it `skips_observations`, steps are quicker and show nothing true."""
        return nullcontext()

    def state(self) -> Attributes:
        """The present state, not yet copied."""
        return self._attributes()

    def snapshot(self) -> bytes:
        return self._dumps(self.state())

    def restore(self, snapshot: bytes) -> None:
        self.put(_Unpickler(snapshot, self._shared).load())

    def put(self, state: Attributes) -> None:
        for layer, attributes in zip(self.layers, state, strict=True):
            own = vars(layer)
            for name in own.keys() - attributes.keys() - self._fixed:
                del own[name]
            own.update(attributes)

    def fingerprint(self) -> bytes:
        """The same for equal states, which their snapshots need not be."""
        return hashlib.blake2b(repr(self._frozen(self.state(), {})).encode()).digest()

    def randomness(self) -> bytes:
        """It changes whenever a number is drawn from a generator that the environment can use."""
        within_reach = [*(layer.np_random for layer in self.layers), *self._shared]
        for layer in self.layers:
            within_reach += vars(layer).values()
            for kind in type(layer).__mro__:
                module = getattr(sys.modules.get(kind.__module__), "__dict__", {})
                within_reach += *vars(kind).values(), *module.values()
        # A space makes its generator at its first sample.
        within_reach += [each._np_random for each in within_reach if _is_a(each, gym.Space)]
        # One that draws from the operating system has no state to watch.
        own = {
            id(each): each
            for each in within_reach
            if _is_a(each, _GENERATORS) and not _is_a(each, random.SystemRandom)
        }
        # The global generators count too, since old environments draw from them.
        shared = random.getstate(), np.random.get_state()  # noqa: NPY002
        return pickle.dumps((own, shared))

    def _attributes(self) -> Attributes:
        skipped = self._fixed
        return [
            {name: value for name, value in vars(layer).items() if name not in skipped}
            for layer in self.layers
        ]

    def _copies(self, value: object) -> bool:
        try:
            self._dumps(value)
        except (pickle.PicklingError, AttributeError, TypeError, ValueError):
            return False
        return True

    def _dumps(self, value: object) -> bytes:
        file = io.BytesIO()
        _Pickler(file, self._place_of).dump(value)
        return file.getvalue()

    def _place_of(self, value: object) -> int | None:
        """Where it is among the shared objects, if it is one."""
        place = self._places.get(id(value))
        if place is not None and self._shared[place] is value:
            return place
        is_shared = isinstance(value, _SHARED + _GENERATORS)
        if not is_shared and not type(value).__module__.startswith(_SHARED_PACKAGES):
            return None
        self._places[id(value)] = len(self._shared)
        self._shared.append(value)
        return len(self._shared) - 1

    def _frozen(self, value: Any, seen: dict[int, int]) -> Hashable:
        if type(value) in _PLAIN:
            return value
        if isinstance(value, np.ndarray | np.generic):
            return self._frozen(value.tolist(), seen)
        if isinstance(value, list | tuple):
            return tuple([v if type(v) in _PLAIN else self._frozen(v, seen) for v in value])
        if isinstance(value, dict):
            pairs = [
                (k, v if type(v) in _PLAIN else self._frozen(v, seen)) for k, v in value.items()
            ]
            return self._frozen([key for key, _ in pairs], seen), tuple([v for _, v in pairs])
        if isinstance(value, set | frozenset):
            return tuple(sorted(repr(self._frozen(each, seen)) for each in value))
        if (place := self._place_of(value)) is not None:
            return "shared", place
        if id(value) in seen:
            return "again", seen[id(value)]
        seen[id(value)] = len(seen)
        is_plain_object = _pickles_plainly(type(value)) and hasattr(value, "__dict__")
        content = self._frozen(vars(value), seen) if is_plain_object else self._dumps(value)
        return self._place_of(type(value)), content

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._places = {id(each): place for place, each in enumerate(self._shared)}


def _is_a(value: object, kinds: type | tuple[type, ...]) -> bool:
    """Unlike `isinstance`, it does not wake a lazy proxy among a module's globals."""
    return issubclass(type(value), kinds)


def _pickles_plainly(kind: type) -> bool:
    """Whether an object's attributes are all that there is to it."""
    return all(vars(each).keys().isdisjoint(_PICKLING_METHODS) for each in kind.__mro__[:-1])


def _shared_object(place: int) -> None:
    """A name in the pickle, for which `_Unpickler` looks among the shared objects."""


class _Pickler(pickle.Pickler):
    def __init__(self, file: io.BytesIO, place_of: Callable[[object], int | None]) -> None:
        super().__init__(file, 4)
        self._place_of = place_of

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, np.integer | np.float64 | np.bool_):
            return type(value), (value.item(),)  # Several times as quick as NumPy's own way.
        if value is _shared_object or (place := self._place_of(value)) is None:
            return NotImplemented
        return _shared_object, (place,)


class _Unpickler(pickle.Unpickler):
    def __init__(self, snapshot: bytes, shared: list[Any]) -> None:
        super().__init__(io.BytesIO(snapshot))
        self._shared = shared

    def find_class(self, module: str, name: str) -> Any:
        if name == _shared_object.__name__:
            return self._shared.__getitem__
        return super().find_class(module, name)

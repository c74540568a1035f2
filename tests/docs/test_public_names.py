"""What help() and the API reference show of each public name."""

import inspect
import re
from enum import Enum
from functools import cached_property
from types import UnionType
from typing import Any, Union, get_args, get_origin

import pytest

import dp_envs
import dp_envs.rendering
import dp_planners

PACKAGES = dp_envs, dp_envs.rendering, dp_planners


def is_ours(thing):
    return thing.__module__.partition(".")[0] in {package.__name__ for package in PACKAGES}


def with_members(name, thing):
    """The classes, functions and properties that one public name offers."""
    if inspect.ismodule(thing):
        for inner, member in inspect.getmembers(thing, callable):
            if not inner.startswith("_") and member.__module__.startswith(thing.__name__):
                yield from with_members(f"{name}.{inner}", member)
    elif inspect.isclass(thing):
        yield name, thing
        for member in inspect.classify_class_attrs(thing):
            owner = member.defining_class
            is_listed_elsewhere = owner is not thing and EXPORTED.get(owner.__name__) is owner
            if is_ours(owner) and not is_listed_elsewhere and not member.name.startswith("_"):
                found = getattr(thing, member.name, None)
                if inspect.isroutine(found) or isinstance(found, property):
                    yield f"{name}.{member.name}", found
    elif callable(thing):
        yield name, thing


EXPORTED = {name: getattr(package, name) for package in PACKAGES for name in package.__all__}
PUBLIC = dict(found for name, thing in EXPORTED.items() for found in with_members(name, thing))


def signature(thing):
    if isinstance(thing, property):
        return inspect.signature(thing.fget)
    if isinstance(thing, cached_property):
        return inspect.signature(thing.func)
    if inspect.isclass(thing):
        is_protocol = getattr(thing, "_is_protocol", False)
        has_no_constructor = issubclass(thing, Exception) and not inspect.isfunction(thing.__init__)
        if is_protocol or has_no_constructor or issubclass(thing, Enum):
            return inspect.Signature()
    return inspect.signature(thing)


def arguments(thing):
    return {
        name: parameter.annotation
        for name, parameter in signature(thing).parameters.items()
        if name != "self" and not name.startswith("_")
    }


def docstring(thing):
    """As help() shows it: a method may inherit one, and a class may not."""
    if not inspect.isclass(thing):
        return inspect.getdoc(thing) or ""
    own = vars(thing).get("__doc__") or ""
    # A dataclass or a named tuple with no docstring is given its signature as one.
    if not own or own.startswith(f"{thing.__name__}("):
        return ""
    return f"{own}\n{thing.__init__.__doc__ or ''}"


def is_bare_any(annotation):
    if isinstance(annotation, str):
        return "Any" in annotation.replace(" ", "").split("|")
    if get_origin(annotation) in (Union, UnionType):
        return Any in get_args(annotation)
    return annotation is Any


def test_every_kind_of_name_is_found():
    kinds = {"solve", "plot", "MDP", "MDP.from_table", "MDP.P", "testing.check_planner"}
    assert kinds | {"Scorer.optimum", "Pen.box"} <= PUBLIC.keys()


@pytest.mark.parametrize("name", PUBLIC)
def test_the_docstring_names_every_argument(name):
    words = set(re.findall(r"\w+", docstring(PUBLIC[name])))
    assert words, "no docstring"
    assert not (unnamed := sorted(arguments(PUBLIC[name]).keys() - words)), f"unnamed: {unnamed}"


@pytest.mark.parametrize("name", PUBLIC)
def test_the_signature_has_no_bare_any(name):
    types = arguments(PUBLIC[name]) | {"return": signature(PUBLIC[name]).return_annotation}
    assert not (untyped := [part for part in types if is_bare_any(types[part])]), f"Any: {untyped}"

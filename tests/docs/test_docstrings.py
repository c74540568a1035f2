"""What `help` shows for the environments, the drawing parts, the agents and the viewer."""

import enum
import inspect
import re

import pytest

import dp_envs
import dp_envs.rendering
import dp_planners as dp

PACKAGES = ("dp_envs", "dp_planners.agents", "dp_planners.viewer")


def callables():
    for module in dp_envs, dp_envs.rendering, dp:
        for name in module.__all__:
            item = getattr(module, name)
            if not getattr(item, "__module__", "").startswith(PACKAGES):
                continue
            yield name, item
            ours = [kind for kind in getattr(item, "__mro__", ()) if kind.__module__[:3] == "dp_"]
            for key, member in (pair for kind in ours for pair in vars(kind).items()):
                inner = (getattr(member, part, None) for part in ("fget", "func", "__func__"))
                function = next(filter(None, inner), member)
                if inspect.isfunction(function) and not key.startswith("_"):
                    yield function.__qualname__, function


@pytest.mark.parametrize(("name", "item"), dict(callables()).items())
def test_it_has_a_docstring_that_names_every_argument(name, item):
    assert item.__doc__
    if isinstance(item, enum.EnumType) or name.endswith("Error"):
        return
    text = item.__doc__ + ((item.__init__.__doc__ or "") if inspect.isclass(item) else "")
    arguments = {each for each in inspect.signature(item).parameters if each[0] != "_"}
    assert arguments - {"self", "cls"} <= set(re.findall(r"\w+", text))

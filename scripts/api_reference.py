"""Builds the API reference from the docstrings, into build/api."""

import shutil
import warnings
from importlib import import_module
from pathlib import Path
from types import GenericAlias

import numpy.typing
import pdoc

PACKAGES = "dp_envs", "dp_planners"
OUTPUT = Path(__file__).resolve().parents[1] / "build" / "api"


def keep_array_aliases_short() -> None:
    """Stand opaque classes in for NumPy's aliases, which pdoc would spell out over many lines."""
    for name in ("ArrayLike", "NDArray"):
        members = {"__module__": "builtins", "__class_getitem__": classmethod(GenericAlias)}
        setattr(numpy.typing, name, type(name, (), members))


def load_lazy_names() -> None:
    """pdoc reads a module's dictionary, which lacks the names that load on first use."""
    for package in map(import_module, PACKAGES):
        vars(package).update({name: getattr(package, name) for name in package.__all__})


def main() -> None:
    keep_array_aliases_short()
    load_lazy_names()
    # pdoc only warns of a name or an annotation that it cannot resolve.
    warnings.filterwarnings("error", module="pdoc")
    shutil.rmtree(OUTPUT, ignore_errors=True)
    pdoc.render.configure(docformat="google")
    pdoc.pdoc(*PACKAGES, output_directory=OUTPUT)
    print(f"Open {(OUTPUT / 'index.html').as_uri()}")


if __name__ == "__main__":
    main()

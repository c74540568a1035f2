"""Makes the choice between compiled and interpreted kernels depend on no earlier test."""

import math

import pytest

from dp_planners.operators import bellman, jit, models


@pytest.fixture(autouse=True)
def compile_for_large_models_alone(monkeypatch):
    monkeypatch.setattr(jit, "patience", math.inf)


@pytest.fixture(params=["interpreted", "compiled"])
def either_path(request, monkeypatch, compile_for_large_models_alone):
    """Runs a test twice. The second time, even a tiny model is sparse and runs on the kernels."""
    if request.param == "compiled":
        monkeypatch.setattr(jit, "patience", 0.0)
        monkeypatch.setattr(models, "MOST_CELLS_TO_FILL", 0)
        monkeypatch.setattr(bellman, "MOST_CELLS_TO_MULTIPLY", 0)

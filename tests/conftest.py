"""Makes the choice between compiled and interpreted kernels depend on no earlier test."""

import math

import pytest

from dp_planners.operators import bellman, jit, models


@pytest.fixture(autouse=True)
def as_in_a_fresh_process(monkeypatch):
    monkeypatch.setattr(jit, "patience", jit.PATIENCE_SECONDS)


@pytest.fixture(params=["interpreted", "compiled"])
def either_path(request, monkeypatch, as_in_a_fresh_process):
    """Runs a test twice. The second time, even a tiny model is sparse and runs on the kernels."""
    monkeypatch.setattr(jit, "patience", 0.0 if request.param == "compiled" else math.inf)
    if request.param == "compiled":
        monkeypatch.setattr(models, "MOST_CELLS_TO_FILL", 0)
        monkeypatch.setattr(bellman, "MOST_CELLS_TO_MULTIPLY", 0)

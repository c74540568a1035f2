"""Gymnasium's own environments, whose ids and options differ between its releases."""

import gymnasium as gym
import pytest
from packaging.version import Version

TAXI, CLIFF_WALKING = (
    next(spec.id for spec in gym.registry.values() if spec.name == name and not spec.namespace)
    for name in ("Taxi", "CliffWalking")
)


def _since(version, options):
    is_older = Version(gym.__version__) < Version(version)
    return pytest.mark.skipif(is_older, reason=f"needs gymnasium {version}, for {options}")


needs_taxi_options = _since("1.2", "Taxi's rain and fickle passenger")
needs_lake_options = _since("1.2.1", "FrozenLake's success rate and reward schedule")

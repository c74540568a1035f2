"""Finds planners by name: ours, and those that other packages publish as entry points."""

from collections.abc import Callable
from functools import partial
from pkgutil import resolve_name

from dp_envs.support.parameters import hint
from dp_planners.planners.base import Planner

ENTRY_POINT_GROUP = "dp_planners.planners"

Loader = Callable[[], Planner | Callable[[], object]]

_OURS: dict[str, Loader] = {
    name: partial(resolve_name, f"dp_planners.planners.{target}")
    for name, target in {
        "auto": "auto:Auto",
        "value_iteration": "value_iteration:ValueIteration",
        "policy_iteration": "policy_iteration:PolicyIteration",
        "modified_policy_iteration": "generalized_policy_iteration:GeneralizedPolicyIteration",
        "prioritized_sweeping": "prioritized_sweeping:PrioritizedSweeping",
        "linear_program": "linear_program:LinearProgram",
    }.items()
}


def as_planner(planner: str | Planner | type[Planner]) -> Planner:
    """The planner that a name, a class or an object stands for."""
    if isinstance(planner, Planner):
        return planner
    if isinstance(planner, type) and issubclass(planner, Planner):
        return planner()
    if not isinstance(planner, str):
        raise ValueError(f"planner must be a name or a Planner, not {planner!r}")
    loaders = _OURS if planner in _OURS else _registered()
    if planner not in loaders:
        raise ValueError(f"there is no planner {planner!r}. {hint(planner, loaders)}")
    return _load(planner, loaders[planner])


def planner_names() -> list[str]:
    """The planners that can be chosen by name. A plugin that fails to load is not among them."""
    broken = broken_planners()
    return [name for name in _registered() if name not in broken]


def broken_planners() -> dict[str, str]:
    """Why each plugin that fails to load does so."""
    reasons = {}
    for name, loader in _registered().items():
        try:
            _load(name, loader)
        except ValueError as error:
            reasons[name] = str(error)
    return reasons


def _registered() -> dict[str, Loader]:
    # Imported here because it takes longer than a small solve.
    from importlib.metadata import entry_points

    published = sorted(entry_points(group=ENTRY_POINT_GROUP), key=lambda point: point.name)
    return _OURS | {point.name: point.load for point in published if point.name not in _OURS}


def _load(name: str, loader: Loader) -> Planner:
    try:
        found = loader()
        planner = found if isinstance(found, Planner) else found()
        if not isinstance(planner, Planner):
            raise TypeError(f"{type(planner).__name__} does not derive from Planner")
    except (Exception, SystemExit) as error:
        raise ValueError(
            f"the planner {name!r} failed to load: {type(error).__name__}: {error}"
        ) from error
    return planner

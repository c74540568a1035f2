"""The ways in which a solve can fail on a valid model."""

from typing import Any


class NotConvergedError(RuntimeError):
    """The error could not be brought within `tol`. `solution` holds the last, honest, state."""

    def __init__(self, message: str, solution: Any = None) -> None:
        super().__init__(message)
        self.solution = solution


class UnboundedError(ValueError):
    """At gamma 1, some policy gains without end. `state` is on the cycle that does."""

    def __init__(self, message: str, state: int | None = None) -> None:
        super().__init__(message)
        self.state = state


class DeviceError(ValueError):
    """The solve cannot run on the device that was asked for. The message says what is missing."""

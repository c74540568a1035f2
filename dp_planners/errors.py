"""The ways in which a solve can fail on a valid model."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from dp_planners.solving.solution import Solution


class NotConvergedError(RuntimeError):
    """The error could not be brought within `tol`.

    Args:
        message: Why not, and what to try.
        solution: The last step, whose bound is still true.
    """

    def __init__(self, message: str, solution: "Solution | None" = None) -> None:
        super().__init__(message)
        self.solution = solution


class UnboundedError(ValueError):
    """At gamma 1, some policy gains without end.

    Args:
        message: What was found, and what to try.
        state: One on the cycle that gains.
    """

    def __init__(self, message: str, state: int | None = None) -> None:
        super().__init__(message)
        self.state = state


class DeviceError(ValueError):
    """The solve cannot run on the device that was asked for. The message says what is missing."""


class DivergenceError(ArithmeticError):
    """A planner's next step has no finite values. Its objective may know another way on."""

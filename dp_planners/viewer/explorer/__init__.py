"""The interactive window: its state in `session`, its keys in `controls`, its look in `screen`."""

# Before pygame, which would otherwise greet on standard output.
import dp_planners.viewer.drawing  # noqa: F401

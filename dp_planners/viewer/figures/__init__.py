"""The figures, in matplotlib. Each is drawn by one panel, whether for a file or for the window."""

# Before pygame, whose sprites the maps borrow, and which would otherwise greet on standard output.
import dp_envs.rendering  # noqa: F401

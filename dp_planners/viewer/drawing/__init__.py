"""The pictures. Each is drawn by one panel, whether for the window, a file or a recording."""

# Before pygame, which would otherwise greet on standard output.
import dp_envs.rendering  # noqa: F401

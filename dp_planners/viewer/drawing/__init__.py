"""Figures and scenes put to use: as files, as recordings, in a notebook and in a window."""

# Before pygame, which would otherwise greet on standard output.
import dp_envs.rendering  # noqa: F401

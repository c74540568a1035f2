"""Numbered states that fill a table, about whose actions nothing is known."""

from dataclasses import dataclass

from dp_envs.layouts.layout import Layout


@dataclass(frozen=True)
class ShapedLayout(Layout):
    """States count through an array, the last index changing fastest.

    Attributes:
        shape: The numbers of rows and of columns.
    """

    shape: tuple[int, ...]

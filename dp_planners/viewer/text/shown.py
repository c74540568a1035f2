"""Text that prints as it is, and that a notebook shows with real tables."""

import html
from collections.abc import Callable, Iterable
from typing import Self


class Shown(str):
    """A `str` that also has a form in HTML."""

    markup: Callable[[], str]
    """Called only if a notebook asks."""

    def __new__(cls, text: str, markup: Callable[[], str] | None = None) -> Self:
        shown = super().__new__(cls, text)
        shown.markup = markup or (lambda: f"<p>{html.escape(text)}</p>".replace("\n", "<br>"))
        return shown

    def __reduce__(self) -> tuple[type[str], tuple[str]]:
        return str, (str(self),)

    def _repr_html_(self) -> str:
        # The classes keep a notebook from reading a label's dollar signs as mathematics.
        return f'<div class="tex2jax_ignore mathjax_ignore">{self.markup()}</div>'


def joined(parts: Iterable[str], separator: str = "\n") -> Shown:
    shown = [part if isinstance(part, Shown) else Shown(part) for part in parts]
    return Shown(separator.join(shown), lambda: "\n".join(part.markup() for part in shown))

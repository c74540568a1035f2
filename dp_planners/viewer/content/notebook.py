"""Whether output goes to a notebook, and how HTML gets there. IPython is never imported here."""

import sys


def in_notebook() -> bool:
    """Whether an IPython shell is running that can show HTML, as Jupyter's and Colab's can."""
    shell = (ipython := sys.modules.get("IPython")) and ipython.get_ipython()
    return bool(shell and "text/html" in shell.display_formatter.active_types)


def show_html(html: str, text: str) -> None:
    """`text` is for where the notebook is later shown without HTML."""
    sys.modules["IPython"].display.display({"text/html": html, "text/plain": text}, raw=True)

"""Text on its way from other people's files, and into their spreadsheets."""

from collections.abc import Hashable
from numbers import Real
from pathlib import Path

from dp_envs.support import memory
from dp_envs.support.files import FilePath

_FORMULA_SIGNS = ("=", "+", "-", "@")
_BYTES_PER_BYTE_READ = 12


def read_bytes(path: FilePath) -> bytes:
    """A file that is about to be parsed, which takes several times its size."""
    file = Path(path).expanduser()
    if not file.exists():
        raise ValueError(f"there is no such file. Its full path would be {file.resolve()}")
    if file.is_dir():
        raise ValueError("it is a folder, not a file")
    memory.require(_BYTES_PER_BYTE_READ * file.stat().st_size, "reading it")
    return file.read_bytes()


def decoded(data: bytes) -> str:
    """As its byte-order mark says, else as UTF-8, else as Windows saves Western text."""
    from bs4 import UnicodeDammit  # Only now: it is slow to import.

    text = (
        UnicodeDammit(data, user_encodings=["utf-8", "windows-1252"]).unicode_markup if data else ""
    )
    if text is None or "\0" in text:
        line = (text or "").partition("\0")[0].count("\n") + 1
        raise ValueError(f"line {line} holds bytes that are not text: save the file as UTF-8")
    return text


def inert(label: Hashable) -> Hashable:
    """The label in a form that no spreadsheet will take for a formula."""
    if isinstance(label, Real):
        return label
    text = str(label)
    return f"'{text}" if text.lstrip().startswith(_FORMULA_SIGNS) else text


def before_inert(text: str) -> str:
    return text[1:] if text[:1] == "'" and text[1:].lstrip().startswith(_FORMULA_SIGNS) else text

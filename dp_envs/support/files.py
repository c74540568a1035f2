"""Writes files so that a failure leaves what was there whole."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

FilePath = str | os.PathLike[str]


def check_writable(path: FilePath) -> None:
    """Raise now what writing would raise later."""
    target = Path(path)
    if target.is_dir():
        raise IsADirectoryError(f"cannot save {path}: it is a folder")
    if not target.resolve().parent.is_dir():
        raise FileNotFoundError(f"cannot save {path}: its folder does not exist")
    if not os.access(target if target.exists() else target.resolve().parent, os.W_OK):
        raise PermissionError(f"cannot save {path}: permission denied")


@contextmanager
def replacing(path: FilePath) -> Iterator[Path]:
    """A draft to write, which takes the place of `path` if the block succeeds."""
    check_writable(path)
    if Path(path).exists() and not Path(path).is_file():
        # A device or a pipe has no contents to protect, and must not be replaced.
        yield Path(path)
        return
    target = Path(path).resolve()
    with tempfile.TemporaryDirectory(dir=target.parent) as folder:
        draft = Path(folder, target.name)
        yield draft
        if target.exists():
            draft.chmod(target.stat().st_mode)
        draft.replace(target)

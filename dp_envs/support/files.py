"""Writes files so that a failure leaves what was there whole."""

import os
import secrets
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
    # A sibling, because on Windows a file made in a temporary folder keeps that folder's
    # owner-only permissions. Writers choose their format by the suffix.
    draft = target.with_name(f".draft-{secrets.token_hex(8)}{Path(path).suffix}")
    old_mode = target.stat().st_mode if target.exists() else None
    # Never more readable than the file that it replaces, even while it is written.
    draft.touch(0o666 if old_mode is None else old_mode, exist_ok=False)
    try:
        yield draft
        if old_mode is not None:
            draft.chmod(old_mode)  # the umask may have cleared some bits
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)

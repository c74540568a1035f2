"""Our `.npz` file: named arrays, and a JSON header that says what they are. It holds no pickle."""

import json
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dp_envs.support import memory
from dp_envs.support.errors import InvalidModelError
from dp_envs.support.files import FilePath, replacing

FORMAT, VERSION = "dp-gym", 1
Arrays = Mapping[str, NDArray[Any] | None]
Shape = tuple[int | None, ...]
"""None stands for any length."""

_FOREIGN = (
    "it is a NumPy archive, but not one that dp-gym saved. "
    "Read its arrays with numpy.load, and pass them to MDP.from_arrays"
)


class _RefusedError(InvalidModelError):
    """The file is whole, but is not what was asked for."""


class Archive:
    """An open file, whose parts are checked as they are taken."""

    def __init__(
        self, arrays: Mapping[str, NDArray[Any]], header: dict[str, Any], folder: str = ""
    ) -> None:
        self._arrays, self.header, self._folder = arrays, header, folder

    def within(self, folder: str) -> "Archive":
        """The part whose arrays' names begin with "folder/", and whose header is under that key."""
        header = {"arrays": self.header["arrays"], **self.header[folder]}
        return Archive(self._arrays, header, f"{folder}/")

    def section(self, name: str) -> dict[str, Any]:
        if name not in self.header:
            raise _RefusedError(f"it holds no {name}. If it holds a model, use MDP.load")
        return dict(self.header[name])

    def array(self, name: str, kinds: str, shape: Shape) -> NDArray[Any]:
        array = self._arrays[self._folder + name]
        fits = len(shape) == array.ndim and all(
            wanted in (None, length) for wanted, length in zip(shape, array.shape, strict=False)
        )
        is_narrow = array.dtype.kind == "f" and array.dtype.itemsize != 8
        if array.dtype.kind not in kinds or is_narrow or not fits:
            raise ValueError(f"{name} holds {array.dtype} in the shape {array.shape}")
        return np.asarray(array, array.dtype.newbyteorder("="), order="C")

    def optional(self, name: str, kinds: str, shape: Shape) -> NDArray[Any] | None:
        is_listed = self._folder + name in self.header["arrays"]
        return self.array(name, kinds, shape) if is_listed else None


def write_archive(path: FilePath, header: Mapping[str, Any], arrays: Arrays) -> None:
    present = {name: array for name, array in arrays.items() if array is not None}
    # The list of names shows up a lost array, which might otherwise pass for one left out.
    whole = {"format": FORMAT, "version": VERSION, "arrays": list(present), **header}
    present["header"] = np.frombuffer(json.dumps(whole).encode(), np.uint8)
    with replacing(path) as draft, draft.open("wb") as file:
        np.savez(file, **present)  # type: ignore[arg-type,unused-ignore]


@contextmanager
def opened(path: FilePath) -> Iterator[Archive]:
    """Whatever goes wrong in the block is taken for damage to the file."""
    file = Path(path).expanduser()
    if not file.is_file():
        raise InvalidModelError(f"{path}: there is no such file")
    with file.open("rb") as stream:
        if not zipfile.is_zipfile(stream):
            raise InvalidModelError(f"{path}: it was cut short, or is no .npz file")
        memory.require(2 * file.stat().st_size, f"loading {path}")
        try:
            with np.lib.npyio.NpzFile(stream, allow_pickle=False) as arrays:
                if arrays.zip is not None and (broken := arrays.zip.testzip()):
                    raise ValueError(f"{broken} fails its checksum")
                yield Archive(arrays, _header(arrays))
        except _RefusedError as error:
            raise InvalidModelError(f"{path}: {error}") from None
        except Exception as error:  # zipfile and NumPy's parser raise a dozen kinds between them.
            cause = f"{error} is missing" if isinstance(error, KeyError) else error
            raise InvalidModelError(f"{path}: the file is damaged: {cause}") from error


def _header(arrays: Mapping[str, NDArray[Any]]) -> dict[str, Any]:
    if "header" not in arrays or arrays["header"].dtype != np.uint8:
        raise _RefusedError(_FOREIGN)
    header = json.loads(arrays["header"].tobytes())
    if header["format"] != FORMAT:
        raise _RefusedError(_FOREIGN)
    if header["version"] not in range(1, VERSION + 1):
        raise _RefusedError(
            f"its format is version {header['version']}, and this release reads up to version "
            f"{VERSION}: upgrade dp-gym"
        )
    return header

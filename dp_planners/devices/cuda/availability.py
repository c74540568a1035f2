"""Whether there is a GPU to use."""

import os
from importlib import import_module
from importlib.util import find_spec

from dp_planners.errors import DeviceError


def is_simulated() -> bool:
    return os.environ.get("NUMBA_ENABLE_CUDASIM", "0") != "0"


def require_gpu() -> None:
    if not is_simulated() and find_spec("numba_cuda") is None:
        raise DeviceError(
            "device='cuda' needs numba-cuda, which is not installed: "
            "install dp-gym with its cuda extra, as in pip install '.[cuda]'"
        )
    try:
        cuda = import_module("numba.cuda")
    except (ImportError, AttributeError) as error:
        raise DeviceError(
            f"device='cuda' cannot load numba's CUDA ({error}). Installing dp-gym with its cuda "
            "extra, as in pip install '.[cuda]', brings versions that work together"
        ) from error
    if not cuda.is_available():
        reason = " ".join(str(cuda.cuda_error() or "").split())
        missing = "no NVIDIA driver" if "cannot be found" in reason else "no usable GPU"
        raise DeviceError(f"device='cuda' found {missing}. {reason}".strip())

"""The Bellman operator on a CUDA GPU. Nothing here touches CUDA before `open_device`."""

from dp_planners.bellman.cuda.availability import require_gpu
from dp_planners.bellman.device import Device


def open_device() -> Device:
    """The GPU, or an error that says what is missing."""
    require_gpu()
    from dp_planners.bellman.cuda.device import CudaDevice

    return CudaDevice()

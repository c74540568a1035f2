"""Where a solve computes: where its vectors live, and how they are reduced to numbers."""

from dp_planners.devices.cpu import Device
from dp_planners.devices.cuda import CudaDevice

DEVICES: dict[str, type[Device]] = {"cpu": Device, "cuda": CudaDevice}

"""Measuring the most memory that some work needs: reserved memory on a GPU, and resident memory on Linux."""

import ctypes
import gc
import platform
import re
from pathlib import Path

import torch

STATUS = Path("/proc/self/status")
CLEAR_REFS = Path("/proc/self/clear_refs")
RESET_PEAK = "5"  # See clear_refs in proc(5).


def release(device: torch.device) -> None:
    """Give back all memory that is no longer in use."""
    gc.collect()
    if device.type == "cuda":
        torch.cuda.empty_cache()
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)


class PeakMemory:
    """Follows the most memory that the process has held, beyond what it held when this object was made."""

    def __init__(self, device: torch.device) -> None:
        self._device = device
        self._is_measurable = device.type == "cuda" or (device.type == "cpu" and CLEAR_REFS.exists())
        self.reset()
        # Just after a reset, the peak is what is held now.
        self._bytes_at_start = self._peak_bytes() if self._is_measurable else 0

    def reset(self) -> None:
        """Forget the peak so far, such as that of a library trying out algorithms."""
        release(self._device)
        if self._device.type == "cuda":
            torch.cuda.reset_peak_memory_stats(self._device)
        elif self._is_measurable:
            CLEAR_REFS.write_text(RESET_PEAK)

    def added_gb(self) -> float | None:
        """Return the peak since the last reset, or None where it cannot be measured."""
        return (self._peak_bytes() - self._bytes_at_start) / 1e9 if self._is_measurable else None

    def _peak_bytes(self) -> int:
        if self._device.type == "cuda":
            return torch.cuda.max_memory_reserved(self._device)
        (kibibytes,) = re.findall(r"VmHWM:\s*(\d+)", STATUS.read_text())
        return 1024 * int(kibibytes)

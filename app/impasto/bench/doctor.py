"""What this machine will train with, and how to mend what is missing."""

import logging
import os
import platform
import shutil
from collections.abc import Iterator

import torch

from impasto_training.hardware import choose_dtype, device_name
from impasto_training.ops import kernel_problem
from impasto_training.ops.native import build


def findings(device: torch.device) -> Iterator[tuple[str, str]]:
    """Topics with what was found. It builds and checks the kernels, as training would."""
    yield "Software", f"Python {platform.python_version()}, PyTorch {torch.__version__}"
    yield "Device", f"{device} ({device_name(device)}){_more_devices(device)}"
    dtype = choose_dtype("auto", device)
    reason = "" if dtype == torch.bfloat16 else ", as this device has no fast bfloat16"
    advice = ". `precision: float16` with `network: {clamp: 256}` is faster" * (bool(reason) and device.type == "cuda")
    yield "Precision", f"training in {str(dtype).removeprefix('torch.')}{reason}{advice}"
    if device.type in ("cpu", "cuda"):
        try:
            yield "Compiler", str(build.find_nvcc()) if device.type == "cuda" else " ".join(build.find_cxx())
        except build.KernelError as error:
            yield "Compiler", str(error)
    logging.getLogger("impasto").setLevel(logging.ERROR)
    problem = kernel_problem(device, dtype) or kernel_problem(device, torch.float32)
    working = f"built and checked, in {build.cache_folder()}{'; steps run as CUDA graphs' * (device.type == 'cuda')}"
    yield "Kernels", f"not used, so training is slower: {problem}" if problem else working
    yield "Git", shutil.which("git") or "missing. Install it: `impasto init` and DVC need it"


def _more_devices(device: torch.device) -> str:
    if device.type == "cuda":
        count = torch.cuda.device_count()
        return f". Set `devices: {count}` under `train` to use every GPU" * (count > 1)
    if device.type == "cpu" and shutil.which("nvidia-smi") and not torch.cuda.is_available():
        cause = "its driver is too old or it is hidden" if torch.version.cuda else "this is a build for CPUs"
        return f". PyTorch cannot use the NVIDIA GPU: {cause}. See pytorch.org/get-started"
    return f", {torch.get_num_threads()} threads on {os.cpu_count()} logical cores" * (device.type == "cpu")

"""Finding out what this machine will train with, and how to mend what is missing."""

import logging
import platform
import shutil
from collections.abc import Iterator
from contextlib import contextmanager

import torch

from impasto_core.cores import allowed_cores, usable_cores
from impasto_training.hardware import choose_dtype, device_name, dtype_name, gpu_problem
from impasto_training.ops import kernel_problem
from impasto_training.ops.native import launch
from impasto_training.threads import fit_threads


def findings(device: torch.device) -> Iterator[tuple[str, str]]:
    """Yield each topic with what was found. This builds and checks the kernels, as training would."""
    dtype = choose_dtype("auto", device)
    yield "Software", f"Python {platform.python_version()}, PyTorch {torch.__version__}"
    yield "Device", _describe_device(device)
    yield "Threads", _describe_threads()
    yield "Precision", _describe_precision(device, dtype)

    problem = _quietly_check_kernels(device, dtype)
    if problem is None:
        library = launch.library_for(device, dtype)
        graphs = "; steps run as CUDA graphs" if device.type == "cuda" else ""
        yield "Compiler", str(library.compiler)
        yield "Kernels", f"built and checked, in {library.path.parent}{graphs}"
    else:
        yield "Kernels", f"not used, so training is slower: {problem}"
    yield "Git", shutil.which("git") or "missing. Install it: `impasto init` and DVC need it"


def _describe_device(device: torch.device) -> str:
    description = f"{device} ({device_name(device)})"
    if device.type == "cuda" and torch.cuda.device_count() > 1:
        return f"{description}. Set `devices: {torch.cuda.device_count()}` under `train` to use every GPU"
    if device.type != "cpu":
        return description
    if torch.cuda.is_available():
        problem = gpu_problem(torch.device("cuda"))
        return f"{description}. {problem}" if problem else description
    if shutil.which("nvidia-smi"):
        cause = "its driver is too old or it is hidden" if torch.version.cuda else "this is a build for CPUs"
        return f"{description}. PyTorch cannot use the NVIDIA GPU: {cause}. See pytorch.org/get-started"
    return description


def _describe_threads() -> str:
    with _only_errors_logged():
        most = torch.get_num_threads()
        fit_threads()
    description = f"{torch.get_num_threads()}, on {len(allowed_cores())} logical cores"
    if usable_cores() < len(allowed_cores()):
        description += f" with a quota of {usable_cores()}"
    if torch.get_num_threads() < min(most, usable_cores()):
        description += ", some of which other programs are using"
    return description


def _describe_precision(device: torch.device, dtype: torch.dtype) -> str:
    description = f"training in {dtype_name(dtype)}"
    if dtype == torch.bfloat16:
        return description
    description += ", as this device has no fast bfloat16"
    if device.type == "cuda":
        description += ". `precision: float16` with `network: {clamp: 256}` is faster"
    return description


def _quietly_check_kernels(device: torch.device, dtype: torch.dtype) -> str | None:
    """Return why training could not use the kernels. Besides its own format, it needs float32 for pictures."""
    with _only_errors_logged():
        return kernel_problem(device, dtype) or kernel_problem(device, torch.float32)


@contextmanager
def _only_errors_logged() -> Iterator[None]:
    """Hold back the log's notes and warnings, where a finding says the same."""
    log = logging.getLogger("impasto")
    level = log.level
    log.setLevel(logging.ERROR)
    try:
        yield
    finally:
        log.setLevel(level)

"""Compiling the kernels through ninja, once per source, number format, compiler and processor.

The kernels use no PyTorch headers, so a build takes seconds and outlives PyTorch upgrades.
"""

import os
import platform
import shlex
import shutil
import subprocess
import sysconfig
from collections.abc import Sequence
from pathlib import Path

import ninja
import platformdirs
import torch

from impasto_core.files import content_digest, digest, staged

SOURCES = Path(__file__).with_name("csrc")
VECTOR_FLAGS = {
    "AVX512": ["-mavx512f", "-mavx512bw", "-mavx512vl", "-mavx512dq", "-mfma", "-mprefer-vector-width=512"],
    "AVX2": ["-mavx2", "-mfma"],
}


class KernelError(RuntimeError):
    """The kernels could not be built, or disagree with their twins."""


def build_for_cpu(dtype: torch.dtype, source: Path = SOURCES / "cpu.cpp") -> Path:
    flags = ["-fPIC", "-fopenmp", "-fno-trapping-math", "-ffp-contract=fast"]
    flags += VECTOR_FLAGS.get(capability := torch.backends.cpu.get_cpu_capability(), [])
    flags += ["-mavx512bf16"] * (capability == "AVX512" and torch.cpu._is_avx512_bf16_supported())
    return _build(source, dtype, find_cxx(), flags)


def build_for_cuda(dtype: torch.dtype, architectures: Sequence[int], source: Path = SOURCES / "cuda.cu") -> Path:
    """`architectures` are numbers such as 80 and 90. This needs no GPU."""
    nvcc = find_nvcc()
    targets = [f"-gencode=arch=compute_{number},code=sm_{number}" for number in architectures]
    # PyPI's toolkit keeps its libraries in lib/, where nvcc does not look.
    flags = ["-Xcompiler=-fPIC", f"-L{nvcc.parent.parent / 'lib'}", *targets]
    return _build(source, dtype, [str(nvcc)], flags)


def find_cxx() -> list[str]:
    name, *options = shlex.split(os.environ.get("CXX") or "c++")
    if not (found := shutil.which(name)):
        raise KernelError(f"there is no C++ compiler '{name}'; install g++, or set CXX")
    return [found, *options]


def cache_folder() -> Path:
    return Path(
        os.environ.get("IMPASTO_KERNEL_CACHE") or platformdirs.user_cache_path("impasto") / "kernels"
    ).absolute()


def find_nvcc() -> Path:
    """CUDA_HOME's, else the one from PyPI (which matches PyTorch's CUDA), else the one on PATH."""
    homes = [os.environ.get("CUDA_HOME"), Path(sysconfig.get_path("purelib"), "nvidia", "cu13")]
    folders = [str(Path(home, "bin")) for home in homes if home]
    found = shutil.which("nvcc", path=os.pathsep.join([*folders, *os.get_exec_path(), "/usr/local/cuda/bin"]))
    if not found:
        raise KernelError("there is no nvcc; set CUDA_HOME, or install Impasto with its extra `nvcc`")
    return Path(found)


def _build(source: Path, dtype: torch.dtype, compiler: list[str], flags: list[str]) -> Path:
    command = [*compiler, "-O3", "-std=c++17", "-shared", f"-DSCALAR={str(dtype).removeprefix('torch.')}", *flags]
    version = _run([*compiler, "--version"])
    key = digest(command, version, platform.machine(), content_digest(SOURCES), content_digest(source))
    library = cache_folder() / f"{source.stem}-{key}.so"
    if not library.exists():
        # Each process builds in a folder of its own, so a killed build leaves no lock behind.
        with staged(library) as partial:
            with partial.with_name("build.ninja").open("w") as file:
                writer = ninja.Writer(file, width=10_000)
                writer.rule("compile", ninja.escape(shlex.join([*command, f"-I{SOURCES}"])) + " $in -o $out")
                writer.build(partial.name, "compile", str(source))
            _run([str(Path(ninja.BIN_DIR, "ninja")), "-C", str(partial.parent)])
    return library


def _run(command: list[str]) -> str:
    result = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, errors="replace")
    if result.returncode:
        raise KernelError(f"`{shlex.join(command)}` failed:\n{result.stdout[-2000:]}")
    return result.stdout

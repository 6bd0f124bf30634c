"""Compiling the kernels through ninja, once for each source, number format, compiler and processor.

The kernels use no PyTorch headers, so a build takes seconds and outlives upgrades of PyTorch.
"""

import os
import platform
import re
import shlex
import shutil
import subprocess
import sysconfig
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import ninja
import platformdirs
import torch

from impasto_core.files import content_digest, digest, staged

SOURCES = Path(__file__).parent.with_name("csrc")
COMMON_FLAGS = ("-O3", "-std=c++17", "-shared")
# -fopenmp-simd only enables a hint for vectorisation. It needs no OpenMP runtime, which Apple's compiler lacks.
CPU_FLAGS = ("-fPIC", "-fopenmp-simd", "-fno-trapping-math", "-ffp-contract=fast")
# By what PyTorch reports of the processor. ARM's NEON needs no flag, because every 64-bit ARM processor has it.
VECTOR_FLAGS = {
    "AVX512": ("-mavx512f", "-mavx512bw", "-mavx512vl", "-mavx512dq", "-mfma", "-mprefer-vector-width=512"),
    "AVX2": ("-mavx2", "-mfma"),
}
# Where the extra `nvcc` puts the toolkit, and where NVIDIA's installer does.
PYPI_TOOLKIT = Path(sysconfig.get_path("purelib"), "nvidia", "cu13")
SYSTEM_TOOLKIT = Path("/usr/local/cuda")


class KernelError(RuntimeError):
    """The kernels could not be built or launched, or they disagree with their references."""


@dataclass(frozen=True)
class Compiler:
    """A compiler's command, and what it prints for `--version`."""

    command: tuple[str, ...]
    version: str

    @classmethod
    def ask(cls, *command: str) -> "Compiler":
        """Run the compiler to learn its version."""
        return cls(command, version=_run([*command, "--version"]))

    def __str__(self) -> str:
        return shlex.join(self.command)


@dataclass(frozen=True)
class Library:
    """A shared library in the cache, and how to build it."""

    path: Path
    source: Path
    compiler: Compiler
    flags: tuple[str, ...]

    @classmethod
    def plan(cls, source: Path, dtype: torch.dtype, compiler: Compiler, device_flags: Sequence[str]) -> "Library":
        """Name the library after everything that decides its contents."""
        flags = (*COMMON_FLAGS, f"-DSCALAR={str(dtype).removeprefix('torch.')}", *device_flags)
        sources = (content_digest(SOURCES), content_digest(source))
        key = digest(compiler.command, compiler.version, flags, platform.machine(), sources)
        return cls(cache_folder() / f"{source.stem}-{key}.so", source, compiler, flags)

    def build(self) -> None:
        """Compile the library, unless it is in the cache."""
        if self.path.exists():
            return
        command = shlex.join([*self.compiler.command, *self.flags, f"-I{SOURCES}"])
        # Each process builds in a folder of its own, so a killed build leaves no lock behind.
        with staged(self.path) as partial:
            with partial.with_name("build.ninja").open("w") as file:
                writer = ninja.Writer(file, width=10_000)
                writer.rule("compile", f"{ninja.escape(command)} $in -o $out")
                writer.build(partial.name, "compile", str(self.source))
            _run([str(Path(ninja.BIN_DIR, "ninja")), "-C", str(partial.parent)])


def cache_folder() -> Path:
    """Return the folder that keeps built libraries. IMPASTO_KERNEL_CACHE overrides the user's cache."""
    folder = os.environ.get("IMPASTO_KERNEL_CACHE") or platformdirs.user_cache_path("impasto") / "kernels"
    return Path(folder).absolute()


def build_for_cpu(dtype: torch.dtype, source: Path = SOURCES / "cpu.cpp") -> Library:
    """Build the kernels for this machine's processor, with the widest vectors that it has."""
    capability = torch.backends.cpu.get_cpu_capability()
    flags = [*CPU_FLAGS, *VECTOR_FLAGS.get(capability, ())]
    if capability == "AVX512" and torch.cpu._is_avx512_bf16_supported():
        flags.append("-mavx512bf16")
    library = Library.plan(source, dtype, find_cxx(), flags)
    library.build()
    return library


def build_for_cuda(dtype: torch.dtype, architectures: Sequence[int], source: Path = SOURCES / "cuda.cu") -> Library:
    """Build the kernels for GPUs of `architectures`, such as 80 and 90. This needs no GPU.

    An nvcc may not know the GPU, or may reject the system's C library or C++ compiler, so each is tried in turn.
    """
    targets = [f"-gencode=arch=compute_{number},code=sm_{number}" for number in architectures]
    candidates = []
    for nvcc in find_nvccs():
        # PyPI's toolkit keeps its libraries in lib/, where nvcc does not look.
        libraries = Path(nvcc.command[0]).parent.parent / "lib"
        candidates.append(Library.plan(source, dtype, nvcc, ["-Xcompiler=-fPIC", f"-L{libraries}", *targets]))

    # A library that is already built comes first, so that a compiler which fails is not tried at every start.
    candidates.sort(key=lambda library: not library.path.exists())
    failures = []
    for library in candidates:
        try:
            library.build()
        except KernelError as error:
            failures.append(f"With {library.compiler}, {error}")
        else:
            return library
    raise KernelError("no nvcc can compile them; set CUDA_HOME to a toolkit that can.\n" + "\n".join(failures))


def find_cxx() -> Compiler:
    """Return the C++ compiler that CXX names, or else the system's."""
    name, *options = shlex.split(os.environ.get("CXX") or "c++")
    path = shutil.which(name)
    if path is None:
        remedy = "run `xcode-select --install`" if platform.system() == "Darwin" else "install g++"
        raise KernelError(f"there is no C++ compiler '{name}'; {remedy}, or set CXX")
    return Compiler.ask(path, *options)


def find_nvccs() -> list[Compiler]:
    """Return every nvcc that runs, in the order in which to try them.

    The one in CUDA_HOME comes first, as the user's own choice. The others are ordered by how well they match
    PyTorch's CUDA, because that is the version which the driver is known to support.
    """
    cuda_home = os.environ.get("CUDA_HOME")
    chosen = _nvccs_in([Path(cuda_home, "bin")] if cuda_home else [])
    others = _nvccs_in([PYPI_TOOLKIT / "bin", *map(Path, os.get_exec_path()), SYSTEM_TOOLKIT / "bin"])
    others.sort(key=_mismatch_with_pytorch)
    if not chosen and not others:
        raise KernelError("there is no nvcc; set CUDA_HOME, or install Impasto with its extra `nvcc`")
    return list(dict.fromkeys(chosen + others))


def _nvccs_in(folders: Sequence[Path]) -> list[Compiler]:
    found = [shutil.which("nvcc", path=folder) for folder in folders]
    # nvcc finds its toolkit relative to the path that it was started by, so links are followed first.
    paths = dict.fromkeys(Path(path).resolve() for path in found if path)
    compilers = []
    for path in paths:
        try:
            compilers.append(Compiler.ask(str(path)))
        except (KernelError, OSError):
            continue
    return compilers


def _mismatch_with_pytorch(nvcc: Compiler) -> tuple[bool, bool]:
    """Return whether an nvcc's major and minor versions differ from those of PyTorch's CUDA."""
    release = re.search(r"release (\d+)\.(\d+)", nvcc.version)
    if release is None or torch.version.cuda is None:
        return True, True
    major, minor = torch.version.cuda.split(".")[:2]
    return release[1] != major, release.groups() != (major, minor)


def _run(command: list[str]) -> str:
    result = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, errors="replace")
    if result.returncode != 0:
        raise KernelError(f"`{shlex.join(command)}` failed:\n{result.stdout[-2000:]}")
    return result.stdout

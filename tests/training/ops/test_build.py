"""Building the kernels: the cache, builds that race or die, and the choice of compiler."""

import ctypes
import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import torch

from impasto_training.ops.native import build, launch


def source_that_answers(number, name="answer.cpp"):
    source = Path(name).absolute()
    source.write_text(f'extern "C" int answer() {{ return {number}; }}')
    return source


def answer_of(library):
    return ctypes.CDLL(str(library.path)).answer()


def write_script(path, body):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)
    return path


@pytest.mark.skipif(sys.platform != "linux" and not os.environ.get("CI"), reason="nvcc needs Linux")
@pytest.mark.parametrize(
    ("dtype", "architecture"), [(torch.float16, 75), (torch.bfloat16, 80), (torch.float32, 90)], ids=str
)
def test_the_cuda_kernels_compile_and_link(dtype, architecture):
    path = build.build_for_cuda(dtype, [architecture]).path
    assert launch.entry_point(path, "layer_forward")
    assert f"-arch sm_{architecture}".encode() in path.read_bytes()


def test_builds_that_race_or_were_killed_leave_a_working_library(monkeypatch):
    monkeypatch.setenv("IMPASTO_KERNEL_CACHE", "cache")
    source = source_that_answers(7)
    script = f"from impasto_training.ops.native.build import *; build_for_cpu(torch.float32, Path({str(source)!r}))"
    with subprocess.Popen([sys.executable, "-c", script], start_new_session=True) as killed:
        while killed.poll() is None and not list(Path("cache").glob(".partial-*")):
            time.sleep(0.002)
        os.killpg(killed.pid, signal.SIGKILL)

    with ThreadPoolExecutor(4) as pool:
        libraries = set(pool.map(lambda _: build.build_for_cpu(torch.float32, source), range(4)))

    assert [answer_of(library) for library in libraries] == [7]


def test_a_build_is_cached_until_its_source_changes(monkeypatch):
    monkeypatch.setenv("IMPASTO_KERNEL_CACHE", "a cache $with spaces")
    source = source_that_answers(1, "one two.cpp")
    built_at = build.build_for_cpu(torch.float32, source).path.stat().st_mtime_ns
    assert build.build_for_cpu(torch.float32, source).path.stat().st_mtime_ns == built_at

    source_that_answers(2, "one two.cpp")
    assert answer_of(build.build_for_cpu(torch.float32, source)) == 2


def test_a_compiler_without_openmp_builds(monkeypatch, tmp_path):
    """The stand-in refuses -fopenmp as Apple's clang does."""
    refusal = 'for flag; do case "$flag" in -fopenmp|-fopenmp=*|-lomp|-lgomp) exit 1;; esac; done'
    compiler = write_script(tmp_path / "apple-clang", f'{refusal}\nexec {build.find_cxx()} "$@"')
    monkeypatch.setenv("CXX", str(compiler))
    monkeypatch.setenv("IMPASTO_KERNEL_CACHE", "cache")
    assert answer_of(build.build_for_cpu(torch.float32, source_that_answers(3))) == 3


def test_the_cpu_kernels_bring_no_thread_pool_of_their_own():
    library = launch.library_for(torch.device("cpu"), torch.float32).path.read_bytes()
    assert not any(symbol in library for symbol in (b"GOMP_", b"__kmpc_", b"pthread_create"))


class TestChoiceOfNvcc:
    """Each stand-in nvcc notes that it was asked to compile. The only real ones are hidden."""

    @pytest.fixture(autouse=True)
    def _hide_real_toolkits(self, monkeypatch, tmp_path):
        monkeypatch.setattr(build, "PYPI_TOOLKIT", tmp_path / "pypi")
        monkeypatch.setattr(build, "SYSTEM_TOOLKIT", tmp_path / "system")
        monkeypatch.setattr(torch.version, "cuda", "12.8")
        monkeypatch.setenv("PATH", str(tmp_path / "path" / "bin"))
        monkeypatch.setenv("IMPASTO_KERNEL_CACHE", "cache")
        monkeypatch.delenv("CUDA_HOME", raising=False)

    @staticmethod
    def install(toolkit, release, works=True):
        compile_step = 'for output; do :; done; : > "$output"' if works else "echo 'rsqrt: incompatible'; exit 2"
        body = f"""
            if [ "$1" = --version ]; then echo "Cuda compilation tools, release {release}, V{release}.1"; exit; fi
            echo {toolkit} >> "{Path("tried").absolute()}"
            {compile_step}"""
        write_script(Path(toolkit, "bin", "nvcc").absolute(), body)

    @staticmethod
    def tried_in_a_build():
        Path("tried").write_text("")
        build.build_for_cuda(torch.float32, [90])
        return Path("tried").read_text().split()

    def test_the_one_that_matches_pytorch_is_preferred(self):
        self.install("pypi", "13.0")
        self.install("path", "12.4")
        self.install("system", "12.8")
        assert self.tried_in_a_build() == ["system"]

    def test_cuda_home_comes_first(self, monkeypatch):
        self.install("home", "12.1")
        self.install("pypi", "12.8")
        monkeypatch.setenv("CUDA_HOME", str(Path("home").absolute()))
        assert self.tried_in_a_build() == ["home"]

    def test_one_that_fails_gives_way_and_is_not_tried_again(self):
        self.install("pypi", "12.8", works=False)
        self.install("path", "13.1")
        assert self.tried_in_a_build() == ["pypi", "path"]
        assert self.tried_in_a_build() == []

    def test_if_all_fail_each_is_quoted(self):
        self.install("pypi", "13.0", works=False)
        self.install("path", "13.1", works=False)
        with pytest.raises(build.KernelError, match=r"(?s)CUDA_HOME.*pypi/bin/nvcc.*rsqrt.*path/bin/nvcc.*rsqrt"):
            self.tried_in_a_build()

    def test_without_any_the_error_says_how_to_get_one(self):
        with pytest.raises(build.KernelError, match="extra `nvcc`"):
            self.tried_in_a_build()

"""`impasto bench`, on workloads that are cut down to almost nothing. No test asserts a speed."""

import json
import sys
from pathlib import Path

import pytest
import torch
from torch.utils.flop_counter import FlopCounterMode

from impasto.bench import commands, contenders, data, kernels, timing, training, workloads
from impasto.bench.base import Row
from impasto.bench.memory import PeakMemory
from impasto_core.errors import ImpastoError
from impasto_training.models.sizes import NetworkSettings
from impasto_training.models.stylegan import StyleGan
from impasto_training.ops import reference_path

CPU = torch.device("cpu")
OTHER = """
import sys

def training(resolution, batch, p, **sizes):
    return lambda step: print("other step", step, resolution, batch, p, file=sys.stderr)

def generation(**case):
    return lambda: None
"""


@pytest.fixture
def bench(cli, monkeypatch):
    """Returns a function that runs the command on tiny workloads, and returns what it printed."""
    tiny = NetworkSettings(z_dim=8, w_dim=8, projection_layers=1, channel_base=128, channel_max=8)
    monkeypatch.setattr(workloads, "compared_network", lambda resolution, dtype=None: tiny)
    monkeypatch.setattr(training, "CYCLE", 2)
    monkeypatch.setattr(timing, "MOST_REPEATS", 1)
    monkeypatch.setattr(contenders, "operations_per_second", lambda device, dtype: 1e9)
    monkeypatch.setattr(kernels, "bytes_per_second", lambda device: 1e9)
    monkeypatch.setattr(data, "JPEG_COUNT", 2)
    monkeypatch.setattr(data, "FEATURE_WIDTH", 16)
    small = ["--device", "cpu", "--resolution", 32, "--batch", 2, "--rounds", 1, "--precision", "float32"]
    return lambda *arguments, **options: cli("bench", *small, *arguments, **options)


def rows_in(output):
    report, _ = json.JSONDecoder().raw_decode(output)
    return report["rows"]


def test_each_usual_part_gives_rows_and_leaves_no_files(bench):
    rows = rows_in(bench("--json"))

    keys_by_part = {row["part"]: list(row["values"]) for row in rows}
    assert keys_by_part == {
        "parity": ["tuned"],
        "kernels": ["tuned", "plain", "floor"],
        "training": ["tuned", "plain", "floor"],
        "generation": ["tuned", "plain", "floor"],
        "dataset": ["tuned", "plain"],
        "metrics": ["tuned", "plain"],
    }
    assert all(value > 0 for row in rows for value in row["values"].values())
    assert list(Path().iterdir()) == []


def test_another_implementation_is_given_the_same_work(bench):
    Path("other.py").write_text(OTHER)

    output = bench("--part", "training", "--part", "generation", "--no-plain", "--against", "other.py", "--json")

    assert [list(row["values"]) for row in rows_in(output)] == [["tuned", "other", "floor"]] * 3
    assert "other step 1 32 2 0.6" in output


def test_a_file_that_defines_nothing_to_compare_is_refused(bench):
    Path("other.py").write_text("def train(): pass")
    assert "defines none of the functions training" in bench("--against", "other.py", status=2)


def test_an_unknown_part_is_refused(bench):
    assert "parts" in bench("--part", "everything", status=2)


def test_the_default_recipe_is_timed_beside_the_published_one(bench):
    (row,) = rows_in(bench("--part", "recipes", "--batch", 4, "--json"))
    assert list(row["values"]) == ["published", "default"]


def test_every_timed_command_line_is_one_that_the_program_accepts(bench, cli, monkeypatch):
    """Each line runs in this process. The slow commands only have their arguments parsed."""
    sizes = commands.Sizes(resolution=32, pictures=32, kimg=0.004, samples=8, inversion_steps=1, video_seconds=1)
    monkeypatch.setattr(commands, "CPU_SIZES", sizes)
    Path("other.py").write_text("def commands(**case):\n    return {'generate': ['other', case['resolution']]}")
    lines = []

    def run_here(line, folder):
        lines.append(line)
        if line[1:3] == ["-m", "impasto"]:
            name, *arguments = line[3:]
            with monkeypatch.context() as patch:
                patch.chdir(folder)
                cli(name, *arguments, *(["--help"] if name in ("evaluate", "invert") else []))
        return commands.Cost(seconds=2.0, peak_gb=0.5)

    monkeypatch.setattr(commands, "_run", run_here)
    rows = rows_in(bench("--part", "commands", "--against", "other.py", "--json"))

    assert [row["name"].split(",")[0] for row in rows] == ["train", "evaluate", "generate", "invert", "video"]
    assert list(rows[2]["values"]) == ["tuned", "other", "floor"]
    assert ["other", 32] in lines


def test_a_commands_memory_is_its_own(tmp_path):
    cost = commands._run([sys.executable, "-c", "import time; x = b'x' * 100_000_000; time.sleep(0.3)"], tmp_path)
    assert cost.seconds > 0.3
    assert 0.1 < cost.peak_gb < 0.15


def test_a_command_that_fails_is_quoted(tmp_path):
    with pytest.raises(ImpastoError, match="ZeroDivisionError"):
        commands._run([sys.executable, "-c", "1 / 0"], tmp_path)


def test_works_take_turns_and_give_their_medians(monkeypatch):
    clock = [0.0]
    order = []
    durations = {"a": iter([5, 1, 2]), "b": iter([3, 30, 4])}

    def work(name):
        order.append(name)
        clock[0] += next(durations[name])

    monkeypatch.setattr(timing.time, "perf_counter", lambda: clock[0])
    seconds = timing.interleaved({"a": lambda: work("a"), "b": lambda: work("b")}, CPU, rounds=3)

    assert "".join(order) == "ababab"
    assert seconds == {"a": 2, "b": 4}


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux reports a peak that can be reset")
def test_the_peak_counts_memory_that_has_been_freed_again():
    memory = PeakMemory(CPU)
    torch.ones(50_000_000)
    assert memory.added_gb() == pytest.approx(0.2, abs=0.03)


def test_the_floors_operation_count_is_pytorchs():
    generator = StyleGan(workloads.compared_network(32), workloads.SCHEMA, 32)
    w = torch.zeros(1, generator.layers, generator.settings.w_dim)
    with torch.no_grad(), reference_path(), FlopCounterMode(display=False) as counter:
        generator.synthesize(w)
    # PyTorch also counts the blurs and the styles, which the floor leaves out.
    assert 0.9 < workloads.convolution_operations(32).generator / counter.get_total_flops() < 1


def test_a_row_shows_ratios_to_its_first_value():
    row = Row("training", "64 px", "s/kimg", {"tuned": 12.5, "other": 1250.4}, {"other": 2.24})
    assert " ".join(str(row).split()) == "training 64 px s/kimg tuned 12.5 other 1250 (100.03x) in 2.2 GB"

"""Hugging Face's Parquet files are read from disk, and fetched from a stand-in for the Hub on loopback."""

import hashlib
import json
import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import urlsplit

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from impasto_core.errors import ImpastoError
from impasto_dataset import Dataset
from impasto_dataset.build import decoding
from makers import build_dataset, encoded, noise

INFO = {"features": {"artist": {"names": ["Unknown Artist", "monet"]}, "style": {"names": ["Pop", "Op"]}}}
COMMIT = "1" * 40


def write_repository(names_in_files=True):
    """Write a training file and a test file, each with two pictures and two rows that hold none."""
    Path("hub/data").mkdir(parents=True)
    for number, split in enumerate(["train", "test"]):
        files = [encoded(noise(2 * number)), encoded(noise(2 * number + 1)), b"junk", None]
        cells = [{"bytes": data, "path": None} for data in files]
        pictures = pa.array(cells, pa.struct({"bytes": "binary", "path": "string"}))
        table = pa.table({"image": pictures, "artist": [0, 1, 1, 1], "style": [number] * 4})
        if names_in_files:
            table = table.replace_schema_metadata({"huggingface": json.dumps({"info": INFO})})
        else:
            Path("hub/dataset_infos.json").write_text(json.dumps({"huggan--wikiart": INFO}))
        pq.write_table(table, f"hub/data/{split}-00000-of-00001.parquet", row_group_size=3)


@pytest.mark.parametrize("names_in_files", [True, False])
def test_parquet_is_read_with_its_class_names_and_splits(names_in_files, monkeypatch):
    monkeypatch.setattr(decoding, "SHARD_FILES", 3)
    write_repository(names_in_files)

    dataset = build_dataset(images="hub")

    assert np.array_equal(dataset.images(range(4)), [noise(seed) for seed in (2, 3, 0, 1)])
    assert dataset.items["painter"].to_pylist() == ["UNKNOWN", "monet"] * 2
    assert dataset.items["style"].to_pylist() == ["Op", "Op", "Pop", "Pop"]
    assert dataset.splits.tolist() == ["test", "test", "train", "train"]
    assert len(dataset.manifest.dropped) == 4


def test_a_lone_test_file_is_all_for_training():
    write_repository()
    assert build_dataset(images="hub/data/test-00000-of-00001.parquet").splits.tolist() == ["train", "train"]


def test_img2datasets_parquet_has_its_pictures_in_a_plain_column():
    pq.write_table(pa.table({"jpg": [encoded(noise(0))], "label": ["ink"]}), "00000.parquet")

    dataset = build_dataset(images="00000.parquet")

    assert np.array_equal(dataset[0].image, noise(0))
    assert dataset[0].values == {"class": "ink"}


class HubHandler(BaseHTTPRequestHandler):
    """Serves the folder `hub` as the dataset me/art."""

    def do_GET(self):
        files = {path.relative_to("hub").as_posix(): path.read_bytes() for path in Path("hub").rglob("*.parquet")}
        listing = [
            {"type": "file", "path": name, "size": len(data), "oid": hashlib.sha1(data).hexdigest()}
            for name, data in files.items()
        ]
        info = {"id": "me/art", "sha": COMMIT, "siblings": [{"rfilename": name} for name in files]}
        replies = {f"/datasets/me/art/resolve/{COMMIT}/{name}": data for name, data in files.items()}
        replies[f"/api/datasets/me/art/tree/{COMMIT}"] = json.dumps(listing).encode()
        for revision in ("", "/revision/main", f"/revision/{COMMIT}"):
            replies[f"/api/datasets/me/art{revision}"] = json.dumps(info).encode()

        body = replies.get(urlsplit(self.path).path)
        self.send_response(404 if body is None else 200)
        self.send_header("X-Repo-Commit", COMMIT)
        self.send_header("ETag", hashlib.sha1(body or b"").hexdigest())
        self.send_header("Content-Length", len(body or b""))
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body or b"")

    do_HEAD = do_GET

    def log_message(self, *arguments):
        """Keep the test's output clean."""


def test_a_dataset_is_fetched_from_the_hub(tmp_path):
    write_repository()
    command = [sys.executable, "-m", "impasto", "dataset", "build", "--resolution", "32", "--min-support", "1"]

    with ThreadingHTTPServer(("127.0.0.1", 0), HubHandler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        # huggingface_hub reads its settings when it is imported, so the build needs a process of its own.
        environment = {name: value for name, value in os.environ.items() if not name.startswith("HF_")}
        environment |= {"HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}", "HF_HOME": str(tmp_path / "hf")}
        result = subprocess.run([*command, "--images", "hf://datasets/me/art"], env=environment, capture_output=True)
        server.shutdown()

    assert result.returncode == 0, result.stderr.decode()
    assert Dataset("data/dataset").fingerprint == build_dataset(images="hub").fingerprint


def test_an_address_that_is_no_dataset_is_refused():
    with pytest.raises(ImpastoError, match="Write hf://datasets/OWNER/NAME"):
        build_dataset(images="hf://me/art")

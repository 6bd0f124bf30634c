"""`impasto push`, through huggingface_hub, to a small Hub on loopback."""

import base64
import json
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import huggingface_hub
import numpy as np
import pytest

import impasto
from impasto_evaluation.reports.results import MeasuredModel, Results
from impasto_evaluation.score import Score

REPOSITORY = "alice/paintings"
TOKEN = "token-of-the-test"
COMMIT = "0" * 40


@dataclass
class Repository:
    private: bool
    files: dict = field(default_factory=lambda: {".gitattributes": b""})


class HubHandler(BaseHTTPRequestHandler):
    """Answers the five requests of an upload. `server.repositories` holds the results."""

    def do_GET(self):
        name = self.path.removeprefix("/api/models/")
        repository = self.server.repositories.get(name)
        if repository is None:
            return self.reply({"error": "Not found"}, 404)
        siblings = [{"rfilename": file} for file in repository.files]
        self.reply({"id": name, "sha": COMMIT, "private": repository.private, "siblings": siblings})

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        if self.headers["Authorization"] != f"Bearer {TOKEN}":
            self.reply({"error": "Invalid credentials"}, 401)
        elif self.path == "/api/repos/create":
            self.create(json.loads(body))
        elif self.path == "/api/validate-yaml":
            self.reply({})
        elif "/preupload/" in self.path:
            paths = [file["path"] for file in json.loads(body)["files"]]
            self.reply({"files": [{"path": path, "uploadMode": "regular", "shouldIgnore": False} for path in paths]})
        else:
            self.commit([json.loads(line) for line in body.splitlines()])

    def create(self, request):
        name = f"{request['organization']}/{request['name']}"
        status = 409 if name in self.server.repositories else 200
        # Versions of the client say it in either way.
        private = request.get("visibility") == "private" or request.get("private", False)
        self.server.repositories.setdefault(name, Repository(private))
        self.reply({"url": f"{self.server.address}/{name}"}, status)

    def commit(self, operations):
        files = self.server.repositories[REPOSITORY].files
        for operation in operations:
            if operation["key"] == "file":
                files[operation["value"]["path"]] = base64.b64decode(operation["value"]["content"])
            elif operation["key"] == "deletedFile":
                del files[operation["value"]["path"]]
        self.reply({"commitUrl": f"{self.server.address}/{REPOSITORY}/commit/{COMMIT}", "commitOid": COMMIT})

    def reply(self, value, status=200):
        body = json.dumps(value).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *arguments):
        pass


@pytest.fixture
def repositories(monkeypatch):
    """Start the Hub, point huggingface_hub at it, and return its repositories by name."""
    with HTTPServer(("127.0.0.1", 0), HubHandler) as server:
        server.repositories = {}
        server.address = f"http://127.0.0.1:{server.server_port}"
        monkeypatch.setattr(huggingface_hub.constants, "ENDPOINT", server.address)
        monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_DISABLE_TELEMETRY", True)
        monkeypatch.setenv("HF_TOKEN", TOKEN)
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        assert huggingface_hub.HfApi().endpoint == server.address
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server.repositories
        server.shutdown()


def write_metrics(name, fingerprint, near_copy_rate):
    scores = {"near_copy_rate": Score(near_copy_rate, 0.01, {"generated": 100})}
    Results(scores, model=MeasuredModel(fingerprint, {})).write(Path("metrics", f"{name}.json"))


def test_a_model_goes_to_a_private_repository_with_its_card(repositories, model, cli):
    write_metrics("another", "0123456789abcdef", near_copy_rate=0.5)
    write_metrics("main", model.card.fingerprint, near_copy_rate=0.03)

    output = cli("push", model.path, REPOSITORY, "--terms", "My own <b>photos</b>.", "--license", "cc-by-4.0")

    assert "which is private" in output
    repository = repositories[REPOSITORY]
    assert repository.private
    uploaded = {"README.md", "samples.png", "model.json", "generator.safetensors", "sampling.safetensors"}
    assert set(repository.files) == {".gitattributes", *uploaded}

    card = huggingface_hub.ModelCard(repository.files["README.md"].decode())
    assert card.data.license == "cc-by-4.0"
    assert "| style | category | Blue, Red |" in card.text
    assert "3% of 100 samples are near copies" in card.text
    assert r"My own \<b\>photos" in card.text

    Path("downloaded").mkdir()
    for name, contents in repository.files.items():
        Path("downloaded", name).write_bytes(contents)
    downloaded = impasto.load("downloaded", "cpu")
    assert downloaded.card.fingerprint == model.card.fingerprint
    np.testing.assert_array_equal(downloaded.generate(0)[0], model.generate(0)[0])


def test_a_second_push_replaces_the_whole_model(repositories, model, cli):
    cli("push", model.path, REPOSITORY, "--discriminator")
    assert "discriminator.safetensors" in repositories[REPOSITORY].files

    cli("push", model.path, REPOSITORY)

    assert "discriminator.safetensors" not in repositories[REPOSITORY].files
    assert "has not been evaluated" in repositories[REPOSITORY].files["README.md"].decode()


def test_nothing_becomes_public_unasked_or_without_terms(repositories, model, cli):
    assert "Give --terms" in cli("push", model.path, REPOSITORY, "--public", status=2)
    assert not repositories

    repositories[REPOSITORY] = Repository(private=False)
    assert "exists and is public" in cli("push", model.path, REPOSITORY, status=2)
    assert set(repositories[REPOSITORY].files) == {".gitattributes"}

    assert "which is public" in cli("push", model.path, REPOSITORY, "--public", "--terms", "CC0")


def test_somebody_elses_files_are_not_replaced(repositories, model, cli):
    repositories[REPOSITORY] = Repository(private=True, files={"README.md": b"Mine"})

    assert "README.md that Impasto did not upload" in cli("push", model.path, REPOSITORY, status=2)
    assert repositories[REPOSITORY].files == {"README.md": b"Mine"}


def test_a_refused_token_and_a_wrong_name_are_explained(repositories, model, cli, monkeypatch):
    monkeypatch.setenv("HF_TOKEN", "expired")

    assert "hf auth login" in cli("push", model.path, REPOSITORY, status=2)
    assert "Give OWNER/NAME" in cli("push", model.path, "paintings", status=2)

"""The server without a browser: whom it answers, its limits, and the command that starts it."""

import http.client
import json
import subprocess
import sys
import urllib.request

import pytest

SEED = {"kind": "seed", "seed": 1, "conditions": {}, "truncation": {"psi": 1}}
SHIFT = {"kind": "saved", "direction": "0" * 16, "amount": 1}


def post(server, fingerprint, endpoint, body, headers=None):
    """Return the status and the JSON of the reply to a request."""
    connection = http.client.HTTPConnection("127.0.0.1", server.port)
    connection.request("POST", f"/api/{fingerprint}/{endpoint}", json.dumps(body), headers or {})
    reply = connection.getresponse()
    return reply.status, json.load(reply)


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({}, 200),
        ({"Host": "other.example"}, 403),
        ({"Origin": "http://localhost:1"}, 403),
        ({"Sec-Fetch-Site": "cross-site"}, 403),
    ],
)
def test_only_the_own_page_is_answered(server, model, headers, status):
    assert post(server, model.card.fingerprint, "draw", {"pictures": [[SEED]]}, headers)[0] == status


def test_a_request_for_another_model_is_refused(server):
    status, answer = post(server, "0" * 16, "draw", {"pictures": [[SEED]]})

    assert status == 409
    assert "no longer here" in answer["error"]


@pytest.mark.parametrize(
    ("endpoint", "body", "words"),
    [
        ("create", {"seeds": list(range(37)), "psi": 1}, "up to 36 seeds"),
        ("create", {"seeds": [1], "psi": "much"}, "must be a number"),
        ("create", {"seeds": [1], "psi": 1, "conditions": {"tags": "x" * 2001}}, "longer than 2,000 characters"),
        ("create", [], "cannot read this request"),
        ("draw", {"pictures": [[SHIFT]]}, "steps are damaged"),
        ("draw", {"pictures": [[SEED, *[SHIFT] * 500]]}, "more than 500"),
        ("draw", {"pictures": [[SEED, SHIFT]]}, "a direction that is no longer in"),
        ("draw", {"pictures": [[{"kind": "stored", "id": "../model"}]]}, "steps are damaged"),
        ("draw", {"pictures": [[{"kind": "stored", "id": "0" * 16}]]}, "missing or damaged"),
        ("learn-direction", {"name": "a/b", "source": [[SEED]], "target": [[SEED]]}, "cannot name a direction"),
    ],
)
def test_a_bad_request_is_explained_in_plain_words(server, model, endpoint, body, words):
    status, answer = post(server, model.card.fingerprint, endpoint, body)

    assert status == 400
    assert words in answer["error"]


def test_an_upload_over_the_limit_is_refused(server, model):
    status, answer = post(server, model.card.fingerprint, "open", "x" * (33 << 20))

    assert status == 413
    assert "32 MB" in answer["error"]


def test_the_command_prints_an_address_that_serves_the_model(model):
    command = [sys.executable, "-m", "impasto", "studio", model.path, "--port", "0", "--device", "cpu"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            url = next(word for word in process.stdout.readline().split() if word.startswith("http"))
            direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
            listing = json.load(direct.open(f"{url}api/models"))
        finally:
            process.terminate()

    assert listing["latest"] == model.card.fingerprint

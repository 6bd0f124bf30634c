"""`impasto prune` deletes caches, and resume state only when asked."""

from pathlib import Path

from impasto_core.state import cached, exclusive


def remaining_kinds():
    return {path.parts[1] for path in Path(".impasto").glob("*/[!.]*")}


def test_resume_state_outlasts_the_caches(cli):
    cached("images", "key", lambda path: path.write_bytes(b"pixels"))
    with exclusive("crawls", "key") as folder:
        (folder / "journal").write_bytes(b"outcomes")
    Path(".impasto/crawls/.DS_Store").touch()
    cli("prune")
    assert remaining_kinds() == {"crawls"}
    cli("prune", "--all")
    assert remaining_kinds() == set()

"""The builds' share of the cache in .impasto/: decoded pictures, the clean-up's measurements and embeddings.

Each dataset folder has a record of the entries that its last two builds used, so that going back to the previous
settings is quick. Entries that no record names are deleted, which keeps the cache from growing with every build.
"""

import json
import logging
import re
from collections.abc import Callable
from pathlib import Path
from typing import Self

from filelock import FileLock

from impasto_core.errors import ImpastoError
from impasto_core.files import digest, remove, write_json
from impasto_core.state import cached, state_path

log = logging.getLogger("impasto")

KINDS = ("images", "embeddings")
# An entry, or the seal or the lock that lies beside it. Anything else in those folders is not ours.
ENTRY_FILE = re.compile(r"\.?(?P<key>[0-9a-f]{16}(\.json|\.npy)?)(\.seal|\.lock)?")


class BuildCache:
    """The cache as one build sees it. Leaving the `with` block without an error deletes what no build needs any more.

    `owner` is the dataset folder that is being built. Its entries are kept for as long as it exists.
    """

    def __init__(self, owner: Path) -> None:
        self._owner = owner.resolve()
        self._records = state_path("images", "builds")
        self._record = self._records / f"{digest(self._owner)}.json"
        self._lock = FileLock(state_path("images", ".builds.lock"))
        self._used: list[str] = []
        _, self._earlier_builds = _read_record(self._record)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        if error_type is None:
            with self._lock:
                self._evict()

    def entry(
        self, kind: str, key: str, make: Callable[[Path], object], check: Callable[[Path], object] | None = None
    ) -> Path:
        """Return the path of an entry, which `make` writes if it is missing or damaged.

        `check` looks an earlier build's entry through, and raises an ImpastoError if it is damaged. A dataset shares
        its shards with the cache, so whatever damage a reader can find there, building again must find here.
        """
        # The entry is recorded first, so that another build cannot delete it meanwhile.
        self._used.append(f"{kind}/{key}")
        with self._lock:
            self._write_record()

        is_reused = state_path(kind, key).exists()
        path = cached(kind, key, make)
        if check and is_reused:
            try:
                check(path)
            except ImpastoError:
                log.warning(f"The cache entry {path} is damaged, so it is made again.")
                remove(path)
                cached(kind, key, make)
        return path

    def _write_record(self) -> None:
        different = [build for build in self._earlier_builds if not set(build) <= set(self._used)]
        write_json(self._record, {"owner": str(self._owner), "builds": [self._used, *different[:1]]})

    def _evict(self) -> None:
        needed: set[str] = set()
        for record in self._records.glob("*.json"):
            owner, builds = _read_record(record)
            if owner and owner.exists():
                needed.update(*builds)
            else:
                remove(record)
        for kind in KINDS:
            for path in list(state_path(kind, "").iterdir()):
                found = ENTRY_FILE.fullmatch(path.name)
                if found and f"{kind}/{found['key']}" not in needed:
                    remove(path)


def _read_record(path: Path) -> tuple[Path | None, list[list[str]]]:
    """Return a record's owner and the entries of each of its builds. A missing or damaged record names nothing."""
    try:
        record = json.loads(path.read_bytes())
        return Path(record["owner"]), record["builds"]
    except (OSError, ValueError, KeyError, TypeError):
        return None, []

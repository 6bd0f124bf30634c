"""The versions of what Impasto stores, and the migrations that bring an old header up to date."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from impasto_core.errors import ImpastoError

Header = dict[str, Any]
Migration = Callable[[Header], Header]


@dataclass(frozen=True)
class Format:
    """A kind of stored thing, such as a model, with the version that this Impasto writes.

    To change a format, raise `version` and add a function to `migrations`, under the version that it upgrades from:

        def _add_seed(header: Header) -> Header:
            return header | {"seed": 0}

        CHECKPOINT = Format("checkpoint", 2, migrations={1: _add_seed})

    A migration gives each new key the value that reproduces the old behaviour. It runs in memory whenever the
    header is read, so the stored file stays as it is and all other code sees the current version only.
    """

    kind: str
    version: int
    migrations: Mapping[int, Migration] = field(default_factory=dict, kw_only=True, compare=False)

    def __post_init__(self) -> None:
        if set(self.migrations) != set(range(1, self.version)):
            raise TypeError(f"The {self.kind} format needs one migration from each version below {self.version}.")

    def upgrade(self, header: Header, stored_version: object, source: object) -> Header:
        """Return a header that was stored at `stored_version` as the current version would have stored it.

        `source` names the file or folder in the error for a version that this Impasto does not know.
        """
        if not isinstance(stored_version, int) or stored_version < 1:
            raise ImpastoError(f"{source} is damaged: {stored_version!r} is no version of the {self.kind} format.")
        if stored_version > self.version:
            raise ImpastoError(
                f"{source} has {self.kind} format {stored_version}; this Impasto reads {self.version}. Upgrade Impasto."
            )
        for version in range(stored_version, self.version):
            try:
                header = self.migrations[version](header)
            except (KeyError, TypeError, AttributeError) as error:
                raise ImpastoError(f"{source} is damaged: it is no {self.kind} of format {version}.") from error
        return header

"""Headers of every earlier version open, and those of later versions get a clear error."""

import pytest

from impasto_core.errors import ImpastoError
from impasto_core.formats import Format

FORMAT = Format(
    "note",
    3,
    migrations={
        1: lambda header: {"seconds": header["minutes"] * 60},
        2: lambda header: header | {"seed": 0},
    },
)


@pytest.mark.parametrize(
    ("version", "header"), [(1, {"minutes": 2}), (2, {"seconds": 120}), (3, {"seconds": 120, "seed": 0})]
)
def test_migrations_run_in_order_from_the_stored_version(version, header):
    assert FORMAT.upgrade(header, version, "a.json") == {"seconds": 120, "seed": 0}


@pytest.mark.parametrize(
    ("version", "message"), [(4, "Upgrade Impasto"), (0, "damaged"), (None, "damaged"), (1, "damaged")]
)
def test_what_cannot_be_migrated_is_named(version, message):
    with pytest.raises(ImpastoError, match=f"a.json .*{message}"):
        FORMAT.upgrade({}, version, "a.json")


def test_a_version_cannot_be_raised_without_a_migration():
    with pytest.raises(TypeError, match="migration"):
        Format("note", 2)

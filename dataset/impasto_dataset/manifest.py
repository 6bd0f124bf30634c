"""The contents of a dataset's manifest.json: what the dataset is, and how its inputs were understood."""

from pydantic import Field

from impasto_core.settings import Settings
from impasto_dataset.schema import Schema
from impasto_dataset.settings import Fit, Resolution


class TableAccount(Settings):
    """What became of one table. Its `rows` equal the rows `used` plus those `dropped`.

    `key` is the heading of the column that names the pictures, and `fields` maps a field to the heading that it was
    read from. `dropped` maps a reason to the names in the dropped rows, and each name to its number of rows.
    """

    rows: int
    used: int
    dropped: dict[str, dict[str, int]]
    unused_columns: list[str]
    source: str | None = None
    key: str | None = None
    fields: dict[str, str] = Field(default_factory=dict)


class Manifest(Settings):
    """The header of a dataset folder."""

    fingerprint: str
    synthetic: bool
    count: int
    resolution: Resolution
    fit: Fit
    min_support: int
    condition_schema: Schema = Field(alias="schema")

    # Every file that was found is an item, or is `dropped` for a reason, or is one of the `other_files`.
    dropped: dict[str, str]
    other_files: int
    tables: dict[str, TableAccount]
    # For each field, the spellings that were read as another.
    merged: dict[str, dict[str, str]] = Field(default_factory=dict)
    # Sentences on whatever else the build decided, such as the files that it did not use.
    notes: list[str] = Field(default_factory=list)
    # The number of pictures of each height, before they were scaled.
    sizes: dict[int, int] = Field(default_factory=dict)

    # The fingerprint of each field that a later stage added, and the dataset's fingerprint before those.
    added: dict[str, str] = Field(default_factory=dict)
    built_fingerprint: str | None = None

"""Adding a category to a built dataset, as a file of its own that is keyed by `id`."""

from collections.abc import Sequence
from pathlib import Path

import pyarrow as pa

from impasto_core.errors import ImpastoError
from impasto_core.files import digest, link_or_copy
from impasto_core.folders import DATASET
from impasto_core.inputs.names import name_key
from impasto_dataset.build import report
from impasto_dataset.dataset import Dataset, write_parquet
from impasto_dataset.fields import Category
from impasto_dataset.labels.columns import check_field_name
from impasto_dataset.schema import Schema


def check_addable(dataset: Dataset, name: str) -> None:
    """Raise an ImpastoError unless a field of this name can be added. Only one that was itself added is replaced."""
    check_field_name(name)
    taken = [*dataset.schema.names, *dataset.items.column_names]
    if name not in dataset.manifest.added and name_key(name) in map(name_key, taken):
        raise ImpastoError(f"{dataset.path} already has a field '{name}'. Choose another with --field.")


def add_category(dataset: Dataset, field: Category, values: Sequence[str], out: Path) -> Dataset:
    """Write `dataset` with one more field to the claimed folder `out`, which shares its files and may be its own."""
    check_addable(dataset, field.name)
    other_fields = [other for other in dataset.schema.fields if other.name != field.name]
    schema = Schema(fields=(*other_fields, field), text_encoder=dataset.schema.text_encoder)

    added = {name: fingerprint for name, fingerprint in dataset.manifest.added.items() if name != field.name}
    added[field.name] = digest(field.model_dump(), list(values))
    built_fingerprint = dataset.manifest.built_fingerprint or dataset.fingerprint
    changes = {
        "condition_schema": schema,
        "added": added,
        "built_fingerprint": built_fingerprint,
        "fingerprint": digest(built_fingerprint, list(added.items())),
    }

    field_file = f"fields/{field.name}.parquet"
    columns = {"id": dataset.items["id"], field.name: values, f"{field.name}_raw": [[value] for value in values]}
    with DATASET.write(out) as folder:
        for name in DATASET.files(dataset.path) - {field_file, report.REPORT, report.CONTACT_SHEET}:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            link_or_copy(dataset.path / name, folder / name)
        if DATASET.read_header(dataset.path)["fingerprint"] != dataset.fingerprint:
            raise ImpastoError(f"The dataset {dataset.path} was built again meanwhile. Run this command again.")
        (folder / "fields").mkdir(exist_ok=True)
        write_parquet(pa.table(columns), folder / field_file)
        report.finish(folder, dataset.manifest.model_copy(update=changes))
    return Dataset(out)

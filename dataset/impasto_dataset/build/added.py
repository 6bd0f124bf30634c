"""Adding a category to a built dataset, as a file of its own that is keyed by `id`."""

from collections.abc import Sequence
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from impasto_core.errors import ImpastoError
from impasto_core.files import digest, link_or_copy
from impasto_core.folders import DATASET
from impasto_core.inputs.names import name_key
from impasto_dataset.build import report
from impasto_dataset.build.labels import check_field_name
from impasto_dataset.dataset import Dataset
from impasto_dataset.schema import Category, Schema


def check_addable(dataset: Dataset, name: str) -> None:
    check_field_name(name)
    if name not in dataset.manifest.added and name_key(name) in map(name_key, dataset.schema.names):
        raise ImpastoError(f"{dataset.path} already has a field '{name}'. Choose another with --field.")


def add_category(dataset: Dataset, field: Category, values: Sequence[str], out: Path) -> Dataset:
    """Write `dataset` with one more field to the claimed `out`, which shares its files and may be its own folder.

    An added field of the same name is replaced.
    """
    check_addable(dataset, field.name)
    own = f"fields/{field.name}.parquet"
    fields = [each for each in dataset.schema.fields if each.name != field.name]
    schema = Schema(fields=(*fields, field), text_encoder=dataset.schema.text_encoder)
    added = {name: each for name, each in dataset.manifest.added.items() if name != field.name}
    added[field.name] = digest(field.model_dump(), list(values))
    built = dataset.manifest.built_fingerprint or dataset.fingerprint
    header = DATASET.read_header(dataset.path) | {"schema": schema.model_dump(), "added": added}
    header |= {"built_fingerprint": built, "fingerprint": digest(built, list(added.items()))}
    with DATASET.write(out) as folder:
        for name in DATASET.files(dataset.path) - {own, *report.FILES}:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            link_or_copy(dataset.path / name, folder / name)
        (folder / "fields").mkdir(exist_ok=True)
        columns = {"id": dataset.items["id"], field.name: values, f"{field.name}_raw": [[value] for value in values]}
        pq.write_table(pa.table(columns), folder / own)
        report.finish(folder, header)
    return Dataset(out)

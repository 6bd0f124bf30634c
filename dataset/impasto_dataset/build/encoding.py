"""Turning gathered labels into the fields of a schema, the columns of items.parquet and embedding shards."""

import logging
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import pyarrow as pa
from tqdm import tqdm

from impasto_core.files import digest, weights_identity
from impasto_core.inputs.names import clean_tag, name_key
from impasto_dataset import embedding
from impasto_dataset.build.cache import BuildCache
from impasto_dataset.build.numbers import aspect_field, encode_numbers
from impasto_dataset.dataset import write_parquet
from impasto_dataset.fields import AnyField, Floats, Text
from impasto_dataset.labels.vocabulary import Vocabulary, apply_support, parse_votes, to_shares
from impasto_dataset.schema import Schema
from impasto_dataset.settings import DatasetSettings, FieldKind
from impasto_dataset.shards import EmbeddingShards, Shards, chunks, link_shards, write_shard

log = logging.getLogger("impasto")

STRINGS = pa.list_(pa.string())
TEXTS_PER_SHARD = 32768
TEXTS_PER_BATCH = 4096
LOOK_ALIKES_NAMED = 10


class FieldEncoder:
    """Encodes the fields of a dataset one by one, writing their embeddings into its `folder`.

    `columns` collects the columns of items.parquet, `merged` the spellings that were read as another, and `notes`
    whatever else the user should know.
    """

    def __init__(self, settings: DatasetSettings, folder: Path, cache: BuildCache) -> None:
        self.columns: dict[str, pa.Array] = {}
        self.merged: dict[str, dict[str, str]] = {}
        self.notes: list[str] = []
        self._fields: list[AnyField] = []
        self._settings = settings
        self._folder = folder
        self._cache = cache

    @property
    def schema(self) -> Schema:
        """The schema of the fields so far."""
        has_text = any(isinstance(field, Text) for field in self._fields)
        return Schema(fields=tuple(self._fields), text_encoder=self._settings.text_encoder if has_text else None)

    def add(self, name: str, kind: FieldKind, values: list[list[str]]) -> None:
        """Encode one field. `values` has a list for each picture, which is empty if it has no label."""
        if kind in ("category", "categories"):
            self._add_category(name, values)
        elif kind == "distribution":
            self._add_distribution(name, values)
        elif kind == "number":
            self._add_number(name, values)
        elif kind == "tags":
            self._add_tags(name, values)
        else:
            self._add_texts(name, values, tags=False)
        if kind not in ("text", "number"):
            self.columns[f"{name}_raw"] = pa.array(values, STRINGS)

    def add_aspect(self, ratios: list[float]) -> None:
        """Encode each picture's width over its height, unless all are square or a label has taken the field's name."""
        field = aspect_field(ratios)
        if field is None:
            return
        if field.name in map(name_key, self.schema.names):
            self.notes.append(f"The pictures' shapes are not recorded, because a label is called '{field.name}'.")
            return
        self._fields.append(field)
        self.columns[field.name] = pa.array(ratios, pa.float64())

    def _add_category(self, name: str, values: list[list[str]]) -> None:
        min_support = self._settings.min_support
        labels = [own_values[0] if own_values else None for own_values in values]
        vocabulary = Vocabulary(filter(None, labels))
        field, column = apply_support(name, labels, vocabulary, min_support)
        if not field.values:
            log.warning(f"No {name} has {min_support} pictures, so all are UNKNOWN. Lower min_support.")
        self._fields.append(field)
        self.columns[name] = pa.array(column, pa.string())
        self._note_spellings(name, vocabulary)

    def _add_distribution(self, name: str, values: list[list[str]]) -> None:
        votes = [parse_votes(name, own_values) for own_values in values]
        vocabulary = Vocabulary(choice for own_votes in votes for choice, _ in own_votes)
        field, shares = to_shares(name, votes, vocabulary)
        self._fields.append(field)
        self.columns[name] = pa.array(shares, pa.list_(pa.float64()))
        self._note_spellings(name, vocabulary)

    def _add_number(self, name: str, values: list[list[str]]) -> None:
        field, columns = encode_numbers(name, [[float(text) for text in own_values] for own_values in values])
        self._fields.append(field)
        self.columns |= columns

    def _add_tags(self, name: str, values: list[list[str]]) -> None:
        tag_of = {spelling: clean_tag(spelling) for spelling in sorted({tag for tags in values for tag in tags})}
        spellings_of: dict[str, list[str]] = {}
        for spelling, tag in tag_of.items():
            spellings_of.setdefault(tag, []).append(spelling)
        merged = {spelling: tag for spelling, tag in tag_of.items() if spelling != tag and len(spellings_of[tag]) > 1}
        if merged:
            self.merged[name] = merged
        self._add_texts(name, [[tag_of[spelling] for spelling in tags] for tags in values], tags=True)

    def _add_texts(self, name: str, values: list[list[str]], tags: bool) -> None:
        # A picture's texts are sorted, so that the order of the rows does not matter.
        texts = [sorted(set(own_texts) - {""}) for own_texts in values]
        distinct = sorted({text for own_texts in texts for text in own_texts})
        shards = self._embedding_shards(distinct)
        link_shards(shards, self._folder / "embeddings" / name)
        write_parquet(pa.table({"text": distinct}), self._folder / "embeddings" / f"{name}.parquet")

        _, dimensions = Shards(shards).take([0]).shape
        row_of = {text: row for row, text in enumerate(distinct)}
        rows = [[row_of[text] for text in own_texts] for own_texts in texts]
        self._fields.append(Text(name=name, dimensions=dimensions, tags=tags))
        self.columns[name] = pa.array(texts, STRINGS)
        self.columns[f"{name}_rows"] = pa.array(rows, pa.list_(pa.int32()))

    def _embedding_shards(self, texts: list[str]) -> list[Path]:
        """Return cached shards with a row for each text. An interrupted run keeps the shards that it finished."""
        encoder = self._settings.text_encoder
        identity = weights_identity(encoder)
        shards = []
        with tqdm(desc="Embedding", total=len(texts), unit=" texts", disable=None) as progress:
            for shard_texts in chunks(texts, TEXTS_PER_SHARD):
                key = f"{digest(identity, shard_texts)}.npy"
                write = partial(_write_embeddings, encoder, shard_texts, progress)
                shards.append(self._cache.entry("embeddings", key, write, _check_embeddings))
        return shards

    def _note_spellings(self, name: str, vocabulary: Vocabulary) -> None:
        if merged := vocabulary.merged():
            self.merged[name] = merged
        groups = [" and ".join(f"'{value}'" for value in group) for group in vocabulary.look_alikes()]
        if groups:
            more = f", and {len(groups) - LOOK_ALIKES_NAMED:,} more" if len(groups) > LOOK_ALIKES_NAMED else ""
            self.notes.append(
                f"Kept apart in {name}, because an accent, a sign or a capital may change the meaning: "
                f"{'; '.join(groups[:LOOK_ALIKES_NAMED])}{more}. If they are one value, spell them alike."
            )


def _write_embeddings(encoder: str, texts: list[str], progress: tqdm, path: Path) -> None:
    def rows() -> Iterator[Floats]:
        for batch in chunks(texts, TEXTS_PER_BATCH):
            yield from embedding.embed(encoder, batch)
            progress.update(len(batch))

    write_shard(path, rows())


def _check_embeddings(shard: Path) -> None:
    EmbeddingShards([shard]).check_all()

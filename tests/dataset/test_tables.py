import json
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from impasto_core.errors import ImpastoError
from impasto_core.inputs import tables
from impasto_core.inputs.tables import read_table
from makers import write_csv

CLEAN = 'painting,painter,tags\nä_1,NA,"a, b"\n007,Böcklin,\n'
COLUMNS = {"painting": ["ä_1", "007"], "painter": ["NA", "Böcklin"], "tags": ["a, b", ""]}
SAVED = {
    "clean": CLEAN.encode(),
    "bom": CLEAN.encode("utf-8-sig"),
    "utf16": CLEAN.encode("utf-16"),
    "windows": CLEAN.replace("\n", "\r\n").encode("cp1252"),
    "old mac": CLEAN.replace("\n", "\r").encode(),
    "semicolons": "painting;painter;tags\nä_1;NA;a, b\n007;Böcklin;\n".encode(),
    "tabs": "painting\tpainter\ttags\nä_1\tNA\ta, b\n007\tBöcklin\n".encode(),
    "title": ("My paintings, 2026\n\n" + CLEAN).encode(),
    "title like a heading": ("Painting,,\n" + CLEAN).encode(),
    "case and spaces": CLEAN.replace("painting,painter", " Painting , PAINTER").encode(),
    "empty rows": CLEAN.replace("\n", "\n\n,,\n").encode(),
    "repeated header": CLEAN.replace("007", "painting,painter,tags\n007").encode(),
    "index column": ',painting,painter,tags\n0,ä_1,NA,"a, b"\n1,007,Böcklin,\n'.encode(),
}


def read(content, name="t.csv"):
    Path(name).write_bytes(content)
    return read_table(Path(name), ["painting"])


@pytest.mark.parametrize("form", SAVED)
def test_a_table_reads_the_same_however_it_was_saved(form):
    assert read(SAVED[form]).columns == COLUMNS


def test_parquet_and_json_lines_read_like_csv():
    frame = pd.DataFrame(COLUMNS).replace("", None)
    assert read(frame.to_parquet(), "t.parquet").columns == COLUMNS
    assert read(frame.to_json(orient="records", lines=True).encode(), "t.jsonl").columns == COLUMNS
    assert read(json.dumps({"painting": 3, "tags": ["a,b"]}).encode(), "t.jsonl").columns["tags"] == [["a,b"]]


@given(st.lists(st.lists(st.text('ab ;|"\t\né', max_size=8), min_size=2, max_size=2), min_size=1, max_size=5))
def test_whatever_the_csv_module_writes_comes_back(rows):
    path = write_csv("t.csv", [["painting", "x", "y"], *([f"p{i}", *row] for i, row in enumerate(rows))])
    table = read_table(path, ["painting"])
    assert [list(cells) for cells in zip(table.columns["x"], table.columns["y"], strict=True)] == [
        [cell.strip() for cell in row] for row in rows
    ]


@pytest.mark.parametrize(
    ("content", "name", "message"),
    [
        (b"", "t.csv", "no column that names"),
        (b"title,style\na,b\n", "t.csv", "no column that names"),
        (b"painting,tags\na,b\nc,d,e\n", "t.csv", "line 3: more cells"),
        (b'painting,tags\na,"b\nc,d\ne,f\n', "t.csv", "line 2: a quote"),
        (b"painting,style,Style\na,b,c\n", "t.csv", "two columns called 'style'"),
        (b"PK", "t.xlsx", "not readable as a workbook"),
        (b"junk", "t.parquet", "not readable as Parquet"),
        (b'{"painting": "a"}\n[1]\n', "t.jsonl", "line 2"),
    ],
)
def test_a_broken_table_names_the_cause(content, name, message):
    with pytest.raises(ImpastoError, match=message):
        read(content, name)


def test_a_table_past_the_limit_is_refused(monkeypatch):
    monkeypatch.setattr(tables, "MAX_TABLE_BYTES", 10)
    with pytest.raises(ImpastoError, match="limit"):
        read(CLEAN.encode())

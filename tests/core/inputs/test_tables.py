"""A table reads the same however it was saved, and a broken one names the cause."""

import io
import json
import zipfile
from pathlib import Path

import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from impasto_core.errors import ImpastoError
from impasto_core.inputs import tables
from impasto_core.inputs.grids import HeaderHints
from impasto_core.inputs.tables import parse_tables, read_table
from makers import write_csv

CLEAN = 'painting,painter,tags\nä_1,NA,"a, b"\n007,Böcklin,\n'
COLUMNS = {"painting": ["ä_1", "007"], "painter": ["NA", "Böcklin"], "tags": ["a, b", ""]}
ROWS = [list(COLUMNS), *map(list, zip(*COLUMNS.values(), strict=True))]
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
}
# These know none of the headings, only what a picture's name looks like.
BY_DATA = HeaderHints(headings=(), is_data=lambda cell: cell in COLUMNS["painting"])


def read(content, name="t.csv"):
    Path(name).write_bytes(content)
    return read_table(Path(name), ["painting"])


def saved(workbook):
    file = io.BytesIO()
    workbook.save(file)
    return file.getvalue()


def open_document(rows):
    """Return the smallest OpenDocument spreadsheet that holds these rows."""
    cell = '<table:table-cell office:value-type="string"><text:p>{}</text:p></table:table-cell>'
    body = "".join(f"<table:table-row>{''.join(map(cell.format, row))}</table:table-row>" for row in rows)
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
        archive.writestr(
            "content.xml",
            "<office:document-content><office:body><office:spreadsheet>"
            f'<table:table table:name="Works">{body}</table:table>'
            "</office:spreadsheet></office:body></office:document-content>",
        )
    return file.getvalue()


@pytest.mark.parametrize("form", SAVED)
def test_a_table_reads_the_same_however_it_was_saved(form):
    (found_by_data,) = parse_tables(Path("t.csv"), SAVED[form], BY_DATA)

    assert read(SAVED[form]).columns == COLUMNS
    assert found_by_data.columns == COLUMNS


def test_an_index_column_without_a_heading_is_left_out():
    assert read(pd.DataFrame(COLUMNS).to_csv().encode()).columns == COLUMNS


@pytest.mark.parametrize("text", ["ä_1,2\n007,7\n", "My list\n\nä_1;2\n007;7\n"])
def test_a_table_without_a_header_loses_no_row(text):
    (table,) = parse_tables(Path("t.csv"), text.encode(), BY_DATA)
    assert table.columns == {"column 1": ["ä_1", "007"], "column 2": ["2", "7"]}


def test_parquet_and_json_read_like_csv():
    frame = pd.DataFrame(COLUMNS).replace("", None)

    assert read(frame.to_parquet(), "t.parquet").columns == COLUMNS
    assert read(frame.to_json(orient="records").encode(), "t.json").columns == COLUMNS
    assert read(frame.to_json(orient="records", lines=True).encode(), "t.jsonl").columns == COLUMNS


def test_a_list_in_json_keeps_its_elements_whole():
    record = {"painting": 3, "tags": ["a,b"]}
    assert read(json.dumps(record).encode(), "t.jsonl").columns["tags"] == [["a,b"]]


def test_workbooks_read_like_csv():
    workbook = openpyxl.Workbook()
    workbook.active.append(["Notes on this catalogue"])
    works = workbook.create_sheet("Works")
    for row in [["My paintings"], [], *ROWS]:
        works.append(row)

    table = read(saved(workbook), "t.xlsx")

    assert table.columns == COLUMNS
    assert table.lines == [4, 5]
    assert read(open_document(ROWS), "t.ods").columns == COLUMNS


def test_a_merged_cell_holds_for_each_of_its_rows():
    workbook = openpyxl.Workbook()
    for row in [["painting", "year"], [1, 1890], [2, None]]:
        workbook.active.append(row)
    workbook.active.merge_cells("B2:B3")

    assert read(saved(workbook), "t.xlsx").columns == {"painting": ["1", "2"], "year": ["1890", "1890"]}


CELLS = st.text('ab ;|"\t\né', max_size=8)


@given(st.lists(st.tuples(CELLS, CELLS), min_size=1, max_size=5))
def test_whatever_the_csv_module_writes_comes_back(pairs):
    rows = [[f"p{number}", x, y] for number, (x, y) in enumerate(pairs)]

    table = read_table(write_csv("t.csv", [["painting", "x", "y"], *rows]), ["painting"])

    assert table.columns["x"] == [x.strip() for x, _ in pairs]
    assert table.columns["y"] == [y.strip() for _, y in pairs]


@pytest.mark.parametrize(
    ("content", "name", "message"),
    [
        (b"", "t.csv", "no column that names"),
        (b"title,style\na,b\n", "t.csv", "no column that names"),
        (b"painting,tags\na,b\nc,d,e\n", "t.csv", "line 3: more cells"),
        (b'painting,tags\na,"b\nc,d\ne,f\n', "t.csv", "line 2: a quote"),
        (b"painting,style,Style\na,b,c\n", "t.csv", "two columns called 'style'"),
        (b'{"painting": "a", "style": "b", "Style": "c"}', "t.jsonl", "two columns are called 'style'"),
        (b"PK", "t.xlsx", "not readable as a workbook"),
        (b"junk", "t.parquet", "not readable as Parquet"),
        (b'{"painting": "a"}\n[1]\n', "t.jsonl", "line 2"),
        (b"[1", "t.json", "not valid JSON"),
    ],
)
def test_a_broken_table_names_the_cause(content, name, message):
    with pytest.raises(ImpastoError, match=message):
        read(content, name)


def test_a_table_past_the_limit_is_refused(monkeypatch):
    monkeypatch.setattr(tables, "MAX_TABLE_BYTES", 10)
    with pytest.raises(ImpastoError, match="limit"):
        read(CLEAN.encode())

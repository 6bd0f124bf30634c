"""An output replaces only a file of its own kind that can be made again."""

from pathlib import Path

import pytest

from impasto_core.errors import ImpastoError
from impasto_core.outputs import OutputKind, has_mark

REPORT = OutputKind("report", has_mark("MARK"))
PICTURE = OutputKind("picture", has_mark("MARK"), keeps_earlier=True)
OUT = Path("out.txt")


def write(kind, text):
    with kind.write(OUT) as partial:
        partial.write_text(text)


@pytest.mark.parametrize("earlier", ["MARK" + "x" * 9000, "x" * 9000 + "MARK"], ids=["start", "end"])
def test_a_marked_file_is_replaced(earlier):
    OUT.write_text(earlier)
    write(REPORT, "MARK new")
    assert [path.read_text() for path in Path().iterdir()] == ["MARK new"]


@pytest.mark.parametrize("kind", [REPORT, PICTURE, OutputKind("archive")])
def test_a_users_file_stays(kind):
    OUT.write_text("mine")
    with pytest.raises(ImpastoError, match=r"out\.txt .*exists"):
        write(kind, "MARK")
    assert OUT.read_text() == "mine"


@pytest.mark.parametrize("kind", [REPORT, PICTURE, OutputKind("archive")])
def test_an_empty_file_is_replaced(kind):
    OUT.touch()
    write(kind, "MARK")
    assert [path.read_text() for path in Path().iterdir()] == ["MARK"]


def test_a_file_that_appears_during_the_work_stays():
    with pytest.raises(ImpastoError), REPORT.write(OUT) as partial:
        partial.write_text("MARK")
        OUT.write_text("mine")
    assert OUT.read_text() == "mine"


def test_a_folder_a_dangling_link_and_a_path_through_a_file_are_refused():
    Path("folder").mkdir()
    Path("link").symlink_to("nowhere")
    Path("file").touch()
    for name in ("folder", "link", "file/sub/out.txt"):
        with pytest.raises(ImpastoError):
            REPORT.check(Path(name))


def test_even_a_marked_file_stays_if_it_is_an_input():
    OUT.write_text("MARK")
    with pytest.raises(ImpastoError, match="is the output"):
        REPORT.check(OUT, inputs=[OUT.absolute()])


def test_every_distinct_earlier_picture_is_kept_once():
    for text in ("MARK a", "MARK b", "MARK a", "MARK c", "MARK c"):
        write(PICTURE, text)
    assert OUT.read_text() == "MARK c"
    assert sorted(path.read_text() for path in Path(".earlier").iterdir()) == ["MARK a", "MARK b"]

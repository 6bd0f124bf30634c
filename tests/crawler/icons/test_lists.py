"""A list of sites or addresses reads alike however it was saved."""

from pathlib import Path

import pytest

from impasto_core.errors import ImpastoError
from impasto_crawler.icons.lists import read_addresses, read_sites


@pytest.mark.parametrize(
    "text",
    [
        "a.org\nb.co.uk\n",
        "#N/A,a.org\r\n2,B.co.uk\r\n",
        "\ufeffTop sites v1.2\n\nRank;Domain\n1;a.org\n;\n2;b.co.uk",
        '# mine\n"1"\t"a.org" \n2 b.co.uk # theirs\n',
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_a_list_of_sites_reads_alike_however_it_is_saved(text, encoding):
    Path("list").write_bytes(text.encode(encoding))
    assert [(entry.name, entry.urls[-1]) for entry in read_sites(Path("list"))] == [
        ("a.org", "http://a.org"),
        ("b.co.uk", "http://b.co.uk"),
    ]


@pytest.mark.parametrize(
    "text",
    [
        "http://a.org/x,y.png\nhttp://a.org/2.png,1.0",
        "http://a.org/x,y.png 0\n\nhttp://a.org/2.png\tsensitive",
        "Logos\nSensitive;URL\nno;http://a.org/x,y.png\n1;http://a.org/2.png",
    ],
)
def test_a_list_of_addresses_keeps_its_flags(text):
    Path("list").write_text(text)
    found = [(entry.name, entry.is_sensitive) for entry in read_addresses(Path("list"))]
    assert found == [("http://a.org/x,y.png", False), ("http://a.org/2.png", True)]


@pytest.mark.parametrize(
    "text", ["http://a.org/1.png maybe", "http://a.org/1.png,maybe", "url,sensitive\nhttp://a.org/1.png,maybe"]
)
def test_a_flag_that_is_unclear_is_refused(text):
    Path("list").write_text(text)
    with pytest.raises(ImpastoError, match="line"):
        list(read_addresses(Path("list")))

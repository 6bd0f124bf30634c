"""Retry-After is read in both of its forms."""

import time
from email.utils import formatdate

import pytest

from impasto_crawler.politeness import retry_after_seconds


@pytest.mark.parametrize(
    ("header", "seconds"),
    [(" 120 ", 120), ("Thu, 01 Jan 1970 00:00:00 GMT", 0), ("", None), ("soon", None), ("-1", None)],
)
def test_a_wait_is_a_number_or_a_date(header, seconds):
    assert retry_after_seconds(header) == seconds


def test_a_date_counts_from_now(monkeypatch):
    monkeypatch.setattr(time, "time", lambda: 1_000_000)
    assert retry_after_seconds(formatdate(1_000_090, usegmt=True)) == 90

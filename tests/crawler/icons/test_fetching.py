"""The logo crawler waits when asked, takes what real sites send, and stays off private addresses."""

import time

import pytest

from impasto_crawler.icons import fetching
from sites import PICTURE, error, redirect


@pytest.mark.parametrize("path", ["/robots.txt", "/a"])
def test_a_short_retry_after_is_waited_out(site, crawl_list, path):
    times = []

    def ask_to_wait_at_first():
        times.append(time.monotonic())
        return error(429, {"Retry-After": "1"}) if len(times) == 1 else PICTURE

    site.replies = {"/a": PICTURE, path: ask_to_wait_at_first}
    assert list(crawl_list(f"{site.url}/a", kind="images").status) == ["saved"]
    assert times[1] - times[0] >= 1


def test_after_a_long_retry_after_the_host_is_left_alone_until_the_next_run(site, crawl_list):
    lines = [f"{site.url}/{number}" for number in range(20)]
    site.replies = {f"/{number}": error(503, {"Retry-After": "3600"}) for number in range(20)}
    assert "asks to come back later" in crawl_list(*lines, kind="images", status=2)
    assert len(set(site.requests) - {"/robots.txt"}) <= 4
    site.replies = dict.fromkeys(site.replies, PICTURE)
    assert set(crawl_list(*lines, kind="images").status) == {"saved"}


def test_nothing_is_fetched_while_robots_txt_fails(site, crawl_list):
    site.replies = {"/robots.txt": error(500), "/favicon.ico": PICTURE}
    assert "HTTP 500" in crawl_list(site.url, status=2)
    assert set(site.requests) == {"/robots.txt"}


def test_long_and_many_headers_are_accepted(site, crawl_list):
    headers = {"Content-Security-Policy": "x" * 100_000} | {f"X-Header-{number}": "x" for number in range(200)}
    site.replies["/a"] = (200, headers, PICTURE)
    assert list(crawl_list(f"{site.url}/a", kind="images").status) == ["saved"]


@pytest.mark.parametrize("how", ["link", "redirect"])
@pytest.mark.parametrize(
    ("listed", "unlisted"), [("127.0.0.1", "localhost"), ("localhost", "127.0.0.1"), ("localhost", "2130706433")]
)
def test_a_private_address_is_refused_unless_its_host_is_listed(site, other_site, crawl_list, how, listed, unlisted):
    listed_url = site.url.replace("127.0.0.1", listed)
    unlisted_url = other_site.url.replace("127.0.0.1", unlisted)
    other_site.replies["/icon"] = PICTURE
    if how == "link":
        site.replies["/"] = f'<link rel="icon" href="{unlisted_url}/icon">'.encode()
    else:
        site.replies["/favicon.ico"] = redirect(f"{unlisted_url}/icon")
    assert "No picture could be saved" in crawl_list(listed_url, status=2)
    assert other_site.requests == []
    # aiohttp itself refuses an address that is written as one number.
    if unlisted != "2130706433":
        assert crawl_list(listed_url, unlisted_url).url[0] == f"{unlisted_url}/icon"


def test_which_addresses_count_as_public():
    private_v4 = ["10.1.2.3", "169.254.1.1", "100.64.0.1", "0.0.0.0"]
    private_v6 = ["::1", "::ffff:127.0.0.1", "fe80::1%eth0", "64:ff9b::a00:1"]
    public = ["9.9.9.9", "2620:fe::fe"]
    assert [address for address in private_v4 + private_v6 + public if fetching.is_public(address)] == public

"""The WikiArt crawl is polite, and tells a passing fault from a painting that is gone."""

import time
from pathlib import Path

import pytest

from impasto_core.errors import ImpastoError
from impasto_crawler.settings import CrawlSettings
from impasto_crawler.wikiart import client, spider
from sites import PICTURE, error, redirect

CUT_SHORT = (200, {"Content-Length": "999", "Connection": "close"}, b"cut")


def test_a_remote_site_gets_a_few_requests_a_second_under_an_honest_name(site, monkeypatch):
    remote = client.scrapy_settings("https://www.wikiart.org", CrawlSettings().delay_seconds)
    assert remote["AUTOTHROTTLE_ENABLED"]
    assert remote["USER_AGENT"].startswith("Impasto/")
    assert not remote["TELNETCONSOLE_ENABLED"]
    assert not remote["REMOTE_CONTROL_ENABLED"]
    assert client.allowed_domains("https://www.wikiart.org") == ["wikiart.org"]

    monkeypatch.setattr(client, "is_loopback", lambda url: False)
    start = time.monotonic()
    assert site.crawl_paintings(*site.add_paintings(3)).found == 3
    # Six requests have five gaps, and Scrapy varies each from half the delay upwards.
    assert time.monotonic() - start >= 5 * 0.15


@pytest.mark.parametrize("path", ["/robots.txt", "/en/a/good"])
def test_a_request_to_wait_is_obeyed(site, path):
    site.add_painting("good")
    site.replies[path] = [error(429, {"Retry-After": "1"}), site.replies.get(path, b"")]
    start = time.monotonic()
    assert site.crawl_paintings("a_good").found == 1
    assert time.monotonic() - start >= 1


@pytest.mark.parametrize("fault", [error(500), CUT_SHORT])
def test_a_passing_fault_is_retried_at_once(site, fault):
    site.add_painting("good")
    for path in ("/en/a/good", "/images/good.jpg"):
        site.replies[path] = [fault, site.replies[path]]
    assert site.crawl_paintings("a_good").found == 1
    assert Path("out/images/a_good.jpg").read_bytes() == PICTURE


@pytest.mark.parametrize("fault", [error(500), error(501), error(503, {"Retry-After": "0"}), CUT_SHORT])
def test_nothing_is_fetched_while_robots_txt_fails(site, fault):
    names = site.add_paintings(12)
    site.replies["/robots.txt"] = fault
    with pytest.raises(ImpastoError, match=r"robots\.txt cannot be read"):
        site.crawl_paintings(*names)
    assert set(site.requests) == {"/robots.txt"}
    del site.replies["/robots.txt"]
    assert site.crawl_paintings(*names).found == 12


def test_an_image_hosts_own_robots_txt_counts(site, other_site):
    site.add_painting("here")
    site.add_painting("there", image=f"{other_site.url}/there.jpg")
    other_site.replies = {"/robots.txt": error(500), "/there.jpg": PICTURE}
    assert site.crawl_paintings("a_here", "a_there").found == 1
    assert set(other_site.requests) == {"/robots.txt"}


@pytest.mark.parametrize("path", ["/robots.txt", "/en/a/good", "/images/good.jpg"])
def test_a_captive_portals_redirect_loses_no_painting(site, other_site, monkeypatch, path):
    # Under the name localhost, the second server now counts as another site.
    for module in (client, spider):
        monkeypatch.setattr(module, "allowed_domains", lambda base_url: ["127.0.0.1"])
    site.add_painting("good")
    site.replies[path] = redirect(other_site.url.replace("127.0.0.1", "localhost"))
    with pytest.raises(ImpastoError, match="redirected off the site"):
        site.crawl_paintings("a_good")
    assert other_site.requests == []

    del site.replies[path]
    site.add_painting("good")
    assert site.crawl_paintings("a_good").found == 1


@pytest.mark.parametrize("challenge", [error(403, {"cf-mitigated": "challenge"}), b"<title>Just a moment...</title>"])
def test_a_challenge_stops_the_crawl(site, challenge):
    site.replies |= {f"/en/a/p{number}": challenge for number in range(50)}
    with pytest.raises(ImpastoError, match="challenge page"):
        site.crawl_paintings(*(f"a_p{number}" for number in range(50)))
    assert len(site.requests) <= 1 + spider.WORKERS

"""A WikiArt crawl goes on where it stopped, and never fetches twice what it has."""

import os
import shutil
import signal
from pathlib import Path

import pytest

from impasto_core.errors import ImpastoError
from impasto_crawler.journal import Journal
from makers import build_dataset
from sites import PICTURE, error


def test_a_rerun_asks_only_for_what_may_have_passed(site):
    site.add_painting("good")
    site.add_painting("later")
    site.replies["/images/later.jpg"] = [error(403), PICTURE]
    assert site.crawl_paintings("a_good", "a_later", "a_gone").found == 1
    shutil.rmtree("out")
    assert site.crawl_paintings("a_good", "a_later", "a_gone").found == 2
    assert site.requests == ["/robots.txt", "/images/later.jpg"]


def test_without_its_state_a_crawl_takes_over_all_of_its_folder(site):
    names = site.add_paintings(3)
    site.crawl_paintings(*names)
    shutil.rmtree(".impasto")
    assert site.crawl_paintings(names[0]).found == 1
    assert site.crawl_paintings(*names).found == 3
    assert site.requests == []


def test_an_image_that_a_power_cut_left_empty_is_fetched_again(site):
    site.crawl_paintings(*site.add_paintings(2))
    Path("out/images/a_p1.jpg").write_bytes(b"")
    site.crawl_paintings("a_p0", "a_p1")
    assert site.requests == ["/robots.txt", "/images/p1.jpg"]
    assert Path("out/images/a_p1.jpg").read_bytes() == PICTURE


def test_images_can_be_left_out_and_fetched_later(site):
    site.add_painting("good")
    site.crawl_paintings("a_good", images=False)
    assert site.requests == ["/robots.txt", "/en/a/good"]
    site.crawl_paintings("a_good")
    assert site.requests == ["/robots.txt", "/images/good.jpg"]
    site.crawl_paintings("a_good", images=False)
    assert Path("out/images/a_good.jpg").read_bytes() == PICTURE


def test_a_ban_that_lifts_loses_nothing(site):
    names = site.add_paintings(80)
    site.banned_after = 20
    with pytest.raises(ImpastoError, match=r"HTTP 403.*resumes"):
        site.crawl_paintings(*names)
    assert len(site.requests) < 70
    with pytest.raises(ImpastoError, match="stopped early"):
        build_dataset(images="out")

    answered = set(site.requests[1:20])
    site.banned_after = None
    assert site.crawl_paintings(*names).found == 80
    assert not answered & set(site.requests)


def test_ctrl_c_near_the_end_does_not_pass_for_a_whole_crawl(site, monkeypatch):
    names = site.add_paintings(60)
    add = Journal.add

    def add_and_interrupt(self, name, outcome):
        add(self, name, outcome)
        if name == "a_p45":
            os.kill(os.getpid(), signal.SIGINT)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Journal, "add", add_and_interrupt)
        site.crawl_paintings(*names)
    assert not Path("out").exists()
    assert site.crawl_paintings(*names).found == 60
    assert len(site.requests) < 60

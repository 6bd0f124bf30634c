"""Sites on loopback for the crawlers' tests."""

from pathlib import Path

from impasto_crawler.sample.site import page
from impasto_crawler.settings import CrawlSettings
from impasto_crawler.wikiart.crawl import crawl_wikiart
from makers import encoded, noise, write_csv

PICTURE = encoded(noise(0), "JPEG")


def error(status, headers=None):
    return status, headers or {}, b""


def redirect(location):
    return 302, {"Location": location}, b""


class Site:
    """Answers each path from `replies`, and records it in `requests`.

    A reply is a body, a status with headers and a body, a function that returns one of these, or a list of them that
    is used up one request at a time until its last entry.
    """

    def __init__(self):
        self.url = None
        self.replies = {}
        self.requests = []
        self.banned_after = None

    def __call__(self, path):
        self.requests.append(path)
        if self.banned_after and len(self.requests) > self.banned_after:
            return error(403)
        reply = self.replies.get(path, error(404))
        if isinstance(reply, list):
            reply = reply.pop(0) if len(reply) > 1 else reply[0]
        if callable(reply):
            reply = reply()
        return (200, {}, reply) if isinstance(reply, bytes) else reply

    def add_painting(self, slug, image=None, style="Pop"):
        """Serve the page and image of the painting that ArtEmis would call `a_SLUG`."""
        image = image or f"/images/{slug}.jpg"
        self.replies[f"/en/a/{slug}"] = page(image, title=slug, painter="Á & B", style=style, genre="g", tags=["T-1"])
        self.replies[image] = PICTURE

    def add_paintings(self, count):
        """Serve `count` paintings, and return their names."""
        for number in range(count):
            self.add_painting(f"p{number}")
        return [f"a_p{number}" for number in range(count)]

    def crawl_paintings(self, *names, **settings):
        """Crawl this site as if it were WikiArt, into the folder `out`."""
        self.requests.clear()
        table = write_csv("a.csv", [["painting"], *([name] for name in names)])
        settings = {"max_missing": 1} | settings
        return crawl_wikiart(CrawlSettings(artemis=table, base_url=self.url, **settings), Path("out"))

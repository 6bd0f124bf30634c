"""The synthetic gallery, served on loopback in the structure of WikiArt's pages."""

import io
import json
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from urllib.parse import unquote

from jinja2 import Template

from impasto_crawler.sample.catalogue import Painting
from impasto_crawler.sample.pictures import paint

# A status, headers and a body.
Reply = tuple[int, dict[str, str], bytes]
PAGE = Template(
    """<!DOCTYPE html>
<html><head><meta charset="UTF-8"><title>{{ title }}, in Impasto's synthetic gallery</title></head><body>
<div class="wiki-layout-artist-info wiki-layout-artwork-info">
<aside><img itemprop="image" src="{{ image }}!Large.png">
<div class="wiki-layout-painting-info-bottom" ng-init="paintingJson = {{ record }}">
<div class="copyright-wrapper"><a class="copyright">Synthetic, drawn by Impasto</a></div></div></aside>
<article><h3>{{ title }}</h3><h5><span><a>{{ painter }}</a></span></h5><ul>
<li><s>Style:</s> <span><a>{{ style }}</a></span></li>
<li><s>Genre:</s> <span><a><span itemprop="genre">{{ genre }}</span></a></span></li>
</ul></article>
{% for tag in tags %}<a class="tags-cheaps__item__ref"> {{ tag }} </a>{% endfor %}
</div></body></html>""",
    autoescape=True,
)


def page(image: str, **values: Any) -> Reply:
    """Return a painting's page that shows `image`. `values` are its title, painter, style, genre and tags."""
    html = PAGE.render(image=image, record=json.dumps({"image": image, "images": None}), **values)
    return 200, {"Content-Type": "text/html; charset=utf-8"}, html.encode()


@contextmanager
def loopback_server(answer: Callable[[str], Reply]) -> Iterator[str]:
    """Yield the base URL of a server on a free loopback port, which answers each GET with `answer(path)`."""

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"
        disable_nagle_algorithm = True

        def do_GET(self) -> None:
            status, headers, body = answer(unquote(self.path))
            self.send_response(status)
            for name, value in {"Content-Length": str(len(body)), **headers}.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body)

        def handle(self) -> None:
            # A client may hang up at any moment.
            with suppress(ConnectionError):
                super().handle()

        def log_message(self, *_: Any, **__: Any) -> None:
            pass

    class Server(ThreadingHTTPServer):
        request_queue_size = 64

    with Server(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, kwargs={"poll_interval": 0.02}, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


@contextmanager
def serve(paintings: list[Painting]) -> Iterator[str]:
    """Yield the base URL of the gallery. Image addresses are relative, so that a crawl does not depend on the port."""
    pages = {f"/en/{painting.artist_slug}/{painting.slug}": painting for painting in paintings}
    images = {_image_path(painting): painting for painting in paintings}

    def answer(path: str) -> Reply:
        if path == "/robots.txt":
            return 200, {"Content-Type": "text/plain"}, b"User-agent: *\nAllow: /\n"
        if painting := pages.get(path):
            return page(
                _image_path(painting),
                title=f"Synthetic {painting.genre} no. {painting.number}",
                painter=painting.painter,
                style=painting.style,
                genre=painting.genre,
                tags=painting.tags,
            )
        # As on WikiArt, `!Large.png` after an image's address asks for a reduced copy. Here they are the same.
        if painting := images.get(path.partition("!")[0]):
            file = io.BytesIO()
            paint(painting).save(file, "PNG")
            return 200, {"Content-Type": "image/png"}, file.getvalue()
        return 404, {}, b""

    with loopback_server(answer) as base_url:
        yield base_url


def _image_path(painting: Painting) -> str:
    return f"/images/{painting.artist_slug}/{painting.file}.png"

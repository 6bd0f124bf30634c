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
    """A painting's page. `values` are its title, painter, style, genre and tags."""
    html = PAGE.render(image=image, record=json.dumps({"image": image, "images": None}), **values)
    return 200, {"Content-Type": "text/html; charset=utf-8"}, html.encode()


@contextmanager
def loopback_server(answer: Callable[[str], Reply]) -> Iterator[str]:
    """Answer each GET by its path, on a free port, until the block ends. Yields the base URL."""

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
            with suppress(ConnectionError):
                super().handle()

        def log_message(self, *_: Any, **__: Any) -> None:
            pass

    class Server(ThreadingHTTPServer):
        request_queue_size = 64

    with Server(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


@contextmanager
def serve(paintings: list[Painting]) -> Iterator[str]:
    """Image addresses are relative, so that a crawl does not depend on the port."""
    pages = {f"/en/{p.artist_slug}/{p.slug}": p for p in paintings}
    images = {_image_path(p): p for p in paintings}

    def answer(path: str) -> Reply:
        if path == "/robots.txt":
            return 200, {"Content-Type": "text/plain"}, b"User-agent: *\nAllow: /\n"
        if p := pages.get(path):
            title = f"Synthetic {p.genre} no. {p.number}"
            return page(_image_path(p), title=title, painter=p.painter, style=p.style, genre=p.genre, tags=p.tags)
        if p := images.get(path.partition("!")[0]):
            file = io.BytesIO()
            paint(p).save(file, "PNG")
            return 200, {"Content-Type": "image/png"}, file.getvalue()
        return 404, {}, b""

    with loopback_server(answer) as base_url:
        yield base_url


def _image_path(painting: Painting) -> str:
    return f"/images/{painting.artist_slug}/{painting.file}.png"

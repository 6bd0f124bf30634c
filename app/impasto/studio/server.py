"""The studio's web server: its guards, its threads and its routes."""

import asyncio
import errno
import ipaddress
import json
import logging
import socket
import threading
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any, get_type_hints

from aiohttp import web
from yarl import URL

from impasto.collection import Collection, find_dataset
from impasto.model import Model
from impasto.studio.creation import Creation
from impasto.studio.favourites import Cancelled, Favourites
from impasto.studio.judging import Judging
from impasto.studio.messages import MAX_UPLOAD_BYTES
from impasto_core.errors import ImpastoError
from impasto_core.settings import validate
from impasto_dataset.dataset import Dataset
from impasto_evaluation.review import REVIEWS
from impasto_evaluation.settings import EvaluateSettings
from impasto_training.hardware import keep_freed_memory

log = logging.getLogger("impasto")

Handler = Callable[[web.Request], Awaitable[web.StreamResponse]]
STATIC = Path(__file__).with_name("static")
HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; frame-ancestors 'none'; base-uri 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-cache",
}


def _is_ours(request: web.Request, host: str) -> bool:
    """Another site can point its own name at this machine, but cannot have an address for its name."""
    try:
        name = URL(f"http://{request.host}").host or ""
        is_known = name in ("localhost", host) or bool(
            ipaddress.ip_address(name).is_loopback or host in ("0.0.0.0", "::")
        )
    except ValueError:
        return False
    is_visit = request.method == "GET" and request.path == "/"
    from_here = request.headers.get("Sec-Fetch-Site", "none") in ("none", "same-origin")
    return (
        is_known
        and request.headers.get("Origin", f"http://{request.host}") == f"http://{request.host}"
        and (from_here or is_visit)
    )


def _in_words(error: Exception) -> str:
    if isinstance(error, ImpastoError | OSError):
        return str(error)
    log.error("A request failed.", exc_info=error)
    return "Something went wrong in the studio. The terminal that started it has the details."


class Studio:
    """Quick requests take turns on one thread. Slow ones have others, and an inversion gives way to the quick."""

    def __init__(self, model: Model, collection: Collection | None, settings: EvaluateSettings, host: str) -> None:
        self._host, self._waiting, self._idle = host, 0, threading.Event()
        self._idle.set()
        self._quick, self._slow, self._inverting = (ThreadPoolExecutor(1) for _ in range(3))
        self._keeping = keeping = Favourites(model, Path(settings.copies.vgg) if settings.copies.vgg else None)
        making, judging = Creation(model), Judging(model, collection)
        self.app = web.Application(middlewares=[self._guard], client_max_size=MAX_UPLOAD_BYTES)
        self.app.on_response_prepare.append(self._add_headers)
        quick: list[Callable[[Any], Any]] = [
            making.about, making.create, making.edit, making.direction, keeping.favourites, keeping.favourite,
            keeping.forget, keeping.png, judging.review, judging.answer,
        ]  # fmt: skip
        for method in [*quick, keeping.video, judging.begin, judging.nearest, judging.dataset]:
            self.app.router.add_post(f"/api/{method.__name__}", self._handler(method, method in quick))
        self.app.router.add_post("/api/open", self._open)
        self.app.router.add_post("/api/invert", self._invert)
        self.app.router.add_get("/", self._files(STATIC))
        self.app.router.add_get(r"/{name:\w+\.(?:js|css|svg)}", self._files(STATIC))
        self.app.router.add_get(r"/favourites/{name:\w[\w .-]*\.png}", self._files(keeping.folder))
        self.app.router.add_get(r"/review/{name:\w+\.png}", self._files(REVIEWS / model.card.fingerprint / "pictures"))

    @web.middleware
    async def _guard(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        if not _is_ours(request, self._host):
            return web.json_response({"error": "The studio only answers its own page."}, status=403)
        try:
            return await handler(request)
        except web.HTTPRequestEntityTooLarge:
            return web.json_response({"error": f"That is over the limit of {MAX_UPLOAD_BYTES >> 20} MB."}, status=413)
        except web.HTTPException:
            raise
        except Exception as error:  # noqa: BLE001 - the page shows every failure.
            return web.json_response(
                {"error": _in_words(error)}, status=400 if isinstance(error, ImpastoError) else 500
            )

    @staticmethod
    async def _add_headers(request: web.Request, response: web.StreamResponse) -> None:
        response.headers.update(HEADERS)

    @staticmethod
    def _files(folder: Path) -> Handler:
        async def send(request: web.Request) -> web.StreamResponse:
            return web.FileResponse(folder / request.match_info.get("name", "index.html"))

        return send

    async def _run(self, is_quick: bool, work: Callable[..., Any], *arguments: Any) -> Any:
        """A request whose page has stopped waiting is cancelled, and leaves the queue."""
        self._waiting += is_quick
        if self._waiting:
            self._idle.clear()
        try:
            return await asyncio.wrap_future((self._quick if is_quick else self._slow).submit(work, *arguments))
        finally:
            self._waiting -= is_quick
            if not self._waiting:
                self._idle.set()

    def _handler(self, method: Callable[[Any], Any], is_quick: bool) -> Handler:
        kind = next(iter(get_type_hints(method).values()))

        async def handle(request: web.Request) -> web.StreamResponse:
            try:
                asked = json.loads(await request.read())
            except ValueError:
                raise ImpastoError("The request is not JSON.") from None
            result = await self._run(is_quick, method, validate(kind, asked, "The request"))
            return web.Response(body=result) if isinstance(result, bytes) else web.json_response(result)

        return handle

    async def _open(self, request: web.Request) -> web.StreamResponse:
        return web.json_response(
            await self._run(True, self._keeping.open, request.query.get("name", ""), await request.read())
        )

    async def _invert(self, request: web.Request) -> web.StreamResponse:
        """One line of JSON for each report. Closing the connection cancels."""
        data, loop, stop = await request.read(), asyncio.get_running_loop(), threading.Event()
        reports: asyncio.Queue[object] = asyncio.Queue()

        def report(message: object) -> None:
            with suppress(RuntimeError):  # The server may have stopped.
                loop.call_soon_threadsafe(reports.put_nowait, message)

        def work() -> None:
            try:
                if not stop.is_set():
                    self._keeping.invert(request.query.get("name", ""), data, report, self._give_way, stop)
            except Cancelled:
                pass
            except Exception as error:  # noqa: BLE001 - the page shows every failure.
                report({"error": _in_words(error)})
            report(None)

        response = web.StreamResponse(headers={"Content-Type": "application/x-ndjson"})
        try:
            self._inverting.submit(work)
            with suppress(ConnectionError):
                await response.prepare(request)
                while message := await reports.get():
                    await response.write(json.dumps(message).encode() + b"\n")
        finally:
            stop.set()
        return response

    def _give_way(self) -> None:
        self._idle.wait(5)


def serve(model: Model, dataset: Path | None, settings: EvaluateSettings, host: str, port: int) -> None:
    """Until Ctrl-C."""
    keep_freed_memory()
    dataset = dataset or find_dataset(model)
    studio = Studio(model, Collection(model, Dataset(dataset), settings) if dataset else None, settings, host)
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        fix = "Give another --port" if error.errno == errno.EADDRINUSE else "Check --host and --port"
        raise ImpastoError(f"The studio cannot listen on {host}, port {port}: {error.strerror}. {fix}.") from None
    address, port = listener.getsockname()[:2]
    if not ipaddress.ip_address(address).is_loopback:
        log.warning(
            "The studio has no password. Anyone who reaches this address can use the model and see the dataset."
        )
    model.generate(0)  # The kernels are built now, not in the first request.
    print(f"The studio is at {URL.build(scheme='http', host=host, port=port)}/ until you press Ctrl-C.", flush=True)
    web.run_app(studio.app, sock=listener, print=None, access_log=None, handler_cancellation=True, shutdown_timeout=0.5)

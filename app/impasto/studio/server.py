"""The studio's web server: which address leads to which endpoint, and on which thread that runs."""

import asyncio
import errno
import ipaddress
import json
import logging
import socket
from collections.abc import Awaitable, Callable
from contextlib import aclosing, suppress
from pathlib import Path
from typing import Any, get_type_hints

from aiohttp import web
from aiohttp.typedefs import Handler
from yarl import URL

from impasto.output.scaling import Scaling
from impasto.studio import guard, messages
from impasto.studio.endpoints import directions, drawing, favourites, judging, uploads, videos
from impasto.studio.versions import Versions
from impasto.studio.workers import Workers
from impasto.studio.workspace import Options, Workspace
from impasto_core.errors import ImpastoError
from impasto_training.hardware import keep_freed_memory

log = logging.getLogger("impasto")

Endpoint = Callable[[Workspace, Any], Any]
Run = Callable[[Callable[[], Any]], Awaitable[Any]]

STATIC = Path(__file__).with_name("static")
# Every address but that of the list of models begins with the fingerprint of the model that it is meant for.
MODEL_API = "/api/{model}"

QUICK_ENDPOINTS: dict[str, Endpoint] = {
    "about": drawing.about,
    "create": drawing.create,
    "draw": drawing.draw,
    "describe": drawing.describe,
    "directions": directions.listing,
    "learn-direction": directions.learn,
    "save-direction": directions.save_principal,
    "rename-direction": directions.rename,
    "delete-direction": directions.delete,
    "favourites": favourites.listing,
    "keep": favourites.keep,
    "remove-favourite": favourites.remove,
    "store": uploads.store,
    "likeness": uploads.likeness,
    "find-video": videos.find,
    "review": judging.review,
    "answer": judging.answer,
}
SLOW_ENDPOINTS: dict[str, Endpoint] = {
    "png": drawing.png,
    "store-sound": videos.store_sound,
    "begin-review": judging.begin_review,
    "nearest": judging.nearest,
    "dataset": judging.dataset,
}
SEARCHES: dict[str, Callable[..., None]] = {"invert": uploads.invert, "tune": uploads.tune, "make-video": videos.make}
FILES: dict[str, Endpoint] = {
    r"videos/{name:\w+\.mp4}": videos.file,
    "favourites/{name:[^/]+}": favourites.image,
    r"review/{name:\w+}.png": judging.review_image,
    r"items/{name:\d{1,9}}": judging.item_image,
}


class Studio:
    """The web application, as `app`, for the versions of one model. `host` is the name that it listens on."""

    def __init__(self, versions: Versions, host: str) -> None:
        self.versions = versions
        self._workers = Workers()
        self.app = web.Application(
            middlewares=[guard.only_own_page(host), guard.explain_failures], client_max_size=messages.MAX_UPLOAD_BYTES
        )
        self.app.on_response_prepare.append(guard.add_headers)

        router = self.app.router
        router.add_get("/api/models", self._list_models)
        router.add_post(f"{MODEL_API}/open", self._open_upload)
        for name, endpoint in QUICK_ENDPOINTS.items():
            router.add_post(f"{MODEL_API}/{name}", self._answering(endpoint, self._workers.quick))
        for name, endpoint in SLOW_ENDPOINTS.items():
            router.add_post(f"{MODEL_API}/{name}", self._answering(endpoint, self._workers.slow))
        for name, search in SEARCHES.items():
            router.add_post(f"{MODEL_API}/{name}", self._streaming(search))
        for pattern, endpoint in FILES.items():
            router.add_get(f"{MODEL_API}/{pattern}", self._sending_file(endpoint))
        router.add_get("/", _send_page)
        router.add_static("/", STATIC)

    def _workspace(self, request: web.Request) -> Workspace:
        """Return the workspace that a request names. This may load a model, so it belongs on a worker's thread."""
        return self.versions.workspace(request.match_info["model"])

    async def _list_models(self, request: web.Request) -> web.StreamResponse:
        return web.json_response(await asyncio.to_thread(self.versions.listing))

    async def _open_upload(self, request: web.Request) -> web.StreamResponse:
        upload = await _read_argument(request, messages.Upload)
        return web.json_response(await self._workers.quick(lambda: uploads.open_recorded(self.versions, upload)))

    def _answering(self, endpoint: Endpoint, run: Run) -> Handler:
        """Return the handler that sends an endpoint's result: bytes as they are, and anything else as JSON."""
        kind = _argument_type(endpoint)

        async def handle(request: web.Request) -> web.StreamResponse:
            argument = await _read_argument(request, kind)
            result = await run(lambda: endpoint(self._workspace(request), argument))
            return web.Response(body=result) if isinstance(result, bytes) else web.json_response(result)

        return handle

    def _streaming(self, search: Callable[..., None]) -> Handler:
        """Return the handler that sends each report of a search as a line of JSON. Closing the connection cancels."""
        kind = _argument_type(search)

        async def handle(request: web.Request) -> web.StreamResponse:
            argument = await _read_argument(request, kind)
            response = web.StreamResponse(headers={"Content-Type": "application/x-ndjson"})
            reports = self._workers.search(lambda progress: search(self._workspace(request), argument, progress))
            with suppress(ConnectionError):
                await response.prepare(request)
                async with aclosing(reports):
                    async for report in reports:
                        await response.write(json.dumps(report).encode() + b"\n")
            return response

        return handle

    def _sending_file(self, endpoint: Endpoint) -> Handler:
        """Return the handler that sends what an endpoint finds under the address's `name`: a file, or a PNG's bytes."""

        async def handle(request: web.Request) -> web.StreamResponse:
            found = await self._workers.quick(lambda: endpoint(self._workspace(request), request.match_info["name"]))
            if isinstance(found, Path):
                return web.FileResponse(found)
            return web.Response(body=found, content_type="image/png")

        return handle


def _argument_type(endpoint: Callable[..., Any]) -> type:
    """Return the annotation of an endpoint's second parameter, which says what its request holds."""
    _workspace, argument, *_ = get_type_hints(endpoint).values()
    return argument


async def _read_argument(request: web.Request, kind: type) -> Any:
    body = await request.read()
    if kind is messages.Upload:
        return messages.Upload(request.query.get("name", ""), body)
    return messages.parse(kind, body)


async def _send_page(request: web.Request) -> web.StreamResponse:
    return web.FileResponse(STATIC / "index.html")


def serve(model_path: Path, options: Options, host: str, port: int) -> None:
    """Serve the studio for a model until Ctrl-C. A `port` of 0 takes any free one."""
    keep_freed_memory()
    versions = Versions(model_path, options)
    _warm_up(versions.workspace(versions.latest.card.fingerprint))

    listener = _listen(host, port)
    address, port = listener.getsockname()[:2]
    if not ipaddress.ip_address(address).is_loopback:
        log.warning(
            "The studio has no password. Anyone who reaches this address can use the model and see the dataset."
        )
    print(f"The studio is at {URL.build(scheme='http', host=host, port=port)}/ until you press Ctrl-C.", flush=True)
    app = Studio(versions, host).app
    web.run_app(app, sock=listener, print=None, access_log=None, handler_cancellation=True, shutdown_timeout=0.5)


def _warm_up(workspace: Workspace) -> None:
    """Build the kernels now rather than in the first request, and refuse a wrong option before the page opens."""
    Scaling.of(None, workspace.options.upscaler)
    if workspace.options.dataset:
        log.debug(f"The dataset has {len(workspace.collection.dataset)} pictures.")
    workspace.model.generate(0)


def _listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family)
    except OSError as error:
        fix = "Give another --port" if error.errno == errno.EADDRINUSE else "Check --host and --port"
        raise ImpastoError(f"The studio cannot listen on {host}, port {port}: {error.strerror}. {fix}.") from None

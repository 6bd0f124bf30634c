"""Keeps other sites away from the studio, and turns every failure into a sentence for the page."""

import ipaddress
import logging

from aiohttp import web
from aiohttp.typedefs import Handler, Middleware
from yarl import URL

from impasto.studio.messages import MAX_UPLOAD_BYTES
from impasto.studio.pictures.encoder import StillLoading
from impasto.studio.versions import ModelGone
from impasto_core.errors import ImpastoError

log = logging.getLogger("impasto")

HEADERS = {
    "Content-Security-Policy": ("default-src 'self'; img-src 'self' data:; frame-ancestors 'none'; base-uri 'none'"),
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-cache",
}
EVERY_ADDRESS = ("0.0.0.0", "::")


def only_own_page(host: str) -> Middleware:
    """Return the middleware that refuses every request but those of the studio's own page, served on `host`."""

    @web.middleware
    async def check(request: web.Request, handler: Handler) -> web.StreamResponse:
        if not (_names_this_machine(request, host) and _comes_from_own_page(request)):
            return web.json_response({"error": "The studio only answers its own page."}, status=403)
        return await handler(request)

    return check


def _names_this_machine(request: web.Request, host: str) -> bool:
    """Tell whether the Host header is ours. Another site can point its name at this machine, but keeps that name."""
    try:
        name = URL(f"http://{request.host}").host or ""
        if name in ("localhost", host):
            return True
        return ipaddress.ip_address(name).is_loopback or host in EVERY_ADDRESS
    except ValueError:
        return False


def _comes_from_own_page(request: web.Request) -> bool:
    own_origin = f"http://{request.host}"
    if request.headers.get("Origin", own_origin) != own_origin:
        return False
    # A link on another site may lead to the page, but to nothing else.
    is_visit = request.method == "GET" and request.path == "/"
    return is_visit or request.headers.get("Sec-Fetch-Site", "none") in ("none", "same-origin")


@web.middleware
async def explain_failures(request: web.Request, handler: Handler) -> web.StreamResponse:
    """Answer a request that fails with a JSON object whose `error` the page can show as it is."""
    try:
        return await handler(request)
    except StillLoading as loading:
        return web.json_response({"waiting": str(loading)}, status=202)
    except web.HTTPRequestEntityTooLarge:
        return web.json_response({"error": f"That is over the limit of {MAX_UPLOAD_BYTES >> 20} MB."}, status=413)
    except web.HTTPException:
        raise
    except ModelGone as error:
        return web.json_response({"error": str(error)}, status=409)
    except Exception as error:  # noqa: BLE001 - the page shows every failure.
        status = 400 if isinstance(error, ImpastoError) else 500
        return web.json_response({"error": in_words(error)}, status=status)


def in_words(error: Exception) -> str:
    """Return what the user reads about an error. One that they cannot mend is logged with its traceback."""
    if isinstance(error, ImpastoError):
        return str(error)
    if isinstance(error, OSError) and error.strerror:
        return f"The studio cannot use {error.filename or 'a file'}: {error.strerror}."
    log.error("A request failed.", exc_info=error)
    return "Something went wrong in the studio. The terminal that started it has the details."


async def add_headers(request: web.Request, response: web.StreamResponse) -> None:
    """Tell the browser to load nothing from other sites into the page, and nothing of the studio's into theirs."""
    response.headers.update(HEADERS)

"""Who may ask what.

With a token, the page's scripts send it in a header. A browser never adds that header unasked, so another site has
nothing to ride on. With none, the server is on loopback, and a request must be addressed to loopback too: that is
what a site that points its own name at 127.0.0.1 cannot do.
"""

import hmac
import ipaddress
import re
from collections.abc import Awaitable, Callable
from typing import Any

from aiohttp import web

from driftline.errors import DriftlineError
from driftline.web.assets import POLICY

LEAST_TOKEN = 16
HEADERS = {
    "Content-Security-Policy": f"{POLICY}; script-src 'self'; style-src 'self'; connect-src 'self'; "
    "frame-ancestors 'none'",
    "Cache-Control": "no-store",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
}

Handler = Callable[[web.Request], Awaitable[web.StreamResponse]]


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def check_exposure(host: str, token: str | None) -> None:
    remedy = "put one in --token-file or DRIFTLINE_TOKEN, such as the output of `openssl rand -hex 16`"
    if token is None and not is_loopback(host):
        raise DriftlineError(f"--host {host!r} can be reached from other machines, so it needs a token: {remedy}")
    if token is not None and not re.fullmatch(rf"[!-~]{{{LEAST_TOKEN},1000}}", token):
        raise DriftlineError(f"a token is {LEAST_TOKEN} to 1,000 printable ASCII characters with no spaces: {remedy}")


def protect(app: web.Application, token: str | None) -> None:
    @web.middleware
    async def guard(request: web.Request, handler: Handler) -> web.StreamResponse:
        if token is None and request.path != "/healthz":
            _check_addressed_to_loopback(request)
        if request.path.startswith("/api/"):
            _check_api(request, token)
        return await handler(request)

    async def add_headers(_: Any, response: web.StreamResponse) -> None:
        response.headers.update(HEADERS)

    app.middlewares.append(guard)
    app.on_response_prepare.append(add_headers)


def _check_addressed_to_loopback(request: web.Request) -> None:
    if not is_loopback(re.sub(r":\d+$", "", request.host).strip("[]")):
        raise web.HTTPForbidden(text="without a token, the page answers only as localhost")
    if request.headers.get("Origin", f"http://{request.host}") != f"http://{request.host}":
        raise web.HTTPForbidden(text="requests from another site are refused")


def _check_api(request: web.Request, token: str | None) -> None:
    if request.headers.get("Sec-Fetch-Site", "none") not in ("none", "same-origin"):
        raise web.HTTPForbidden(text="requests from another site are refused")
    given = request.headers.get("Authorization", "")
    if token is not None and not (given.isascii() and hmac.compare_digest(given, f"Bearer {token}")):
        raise web.HTTPUnauthorized(text="the token is missing or wrong", headers={"WWW-Authenticate": "Bearer"})
    # A form cannot send JSON, and a script on another site would need a permission that is never given.
    if request.method == "POST" and request.content_type != "application/json":
        raise web.HTTPUnsupportedMediaType(text="send application/json")

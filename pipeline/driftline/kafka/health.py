"""A worker's probes and metrics, served from a thread, so that they answer even when the worker does not."""

import math
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest

from driftline.errors import DriftlineError

STALLED_AFTER_S = 60.0


class Health:
    def __init__(self) -> None:
        self.is_ready = False  # in the group, with every partition restored
        self.progressed_at = math.inf  # when the slowest part last got on or was idle; never, while starting

    @property
    def is_stalled(self) -> bool:
        return time.monotonic() - self.progressed_at > STALLED_AFTER_S


@contextmanager
def serving(health: Health, host: str, port: int) -> Iterator[None]:
    class Handler(BaseHTTPRequestHandler):
        timeout = 10

        def do_GET(self) -> None:
            status, body = _answer(health, self.path.partition("?")[0])
            self.send_response(status)
            self.send_header("Content-Type", CONTENT_TYPE_PLAIN_0_0_4)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_: Any) -> None:
            pass

    try:
        server = ThreadingHTTPServer((host, port), Handler)
    except OSError as error:
        raise DriftlineError(
            f"cannot listen on {host}:{port}: {error.strerror}; choose another --health-port"
        ) from error
    with server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield
        finally:
            server.shutdown()


def _answer(health: Health, path: str) -> tuple[HTTPStatus, bytes]:
    if path == "/metrics":
        return HTTPStatus.OK, generate_latest()
    if path not in ("/healthz", "/readyz"):
        return HTTPStatus.NOT_FOUND, b"try /healthz, /readyz or /metrics\n"
    if health.is_stalled:
        return HTTPStatus.SERVICE_UNAVAILABLE, b"no progress\n"
    if path == "/readyz" and not health.is_ready:
        return HTTPStatus.SERVICE_UNAVAILABLE, b"starting or restoring\n"
    return HTTPStatus.OK, b"ok\n"

"""Made-up events, a webhook that records what it gets, and `driftline notify` as a process."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from msgspec.structs import replace

from driftline.scoring.events import Event, Source
from tests.support.commands import COMMAND
from tests.support.deployment import Worker


def opened(stream, time, score=30.0, **tags):
    """With no score, it is silence."""
    return Event(
        incident=f"{stream}@{time:.3f}",
        kind="silence" if score is None else "outlier",
        stream=stream,
        tags={"host": stream, **tags},
        time=time,
        score=score,
        summary="load is 9, expected 1 to 2",
        source=Source("input", 0, 0),
    )


def closed(opening, after_s):
    return replace(opening, state="closed", time=opening.time + after_s, opened_at=opening.time, reason="recovered")


def start_notify(deployment, folder, *options):
    """The deployment kills it at the end."""
    process = Worker([*COMMAND, "notify", *deployment.options, *map(str, options)], folder)
    deployment.workers.append(process)
    return process.wait_for("sending incidents")


class Hook(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Recorder)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.status, self.refused, self.bodies, self.authorizations = 200, 0, [], set()
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def statuses(self, stream):
        return [body["status"] for body in self.bodies if body["event"]["stream"] == stream]


class _Recorder(BaseHTTPRequestHandler):
    def do_POST(self):
        body, status = json.loads(self.rfile.read(int(self.headers["Content-Length"]))), self.server.status
        self.server.authorizations.add(self.headers["Authorization"])
        if status == 200:
            self.server.bodies.append(body)
        else:
            self.server.refused += 1
        self.send_response(status)
        self.send_header("Location", "/elsewhere")
        self.end_headers()

    def log_message(self, *_):
        pass

"""`driftline web` as a process, and events for it."""

import http.client
import json
import os
import re
import subprocess
from contextlib import closing, contextmanager
from typing import NamedTuple
from urllib.parse import urlencode, urlsplit

from driftline.scoring.events import Event, Source
from tests.support.commands import COMMAND, until

TOKEN = "0123456789abcdef"


class Answer(NamedTuple):
    status: int
    headers: http.client.HTTPMessage
    text: str


class Site:
    def __init__(self, address, process):
        self.address, self.process = address, process

    def request(self, path, body=None, headers=None):
        with closing(http.client.HTTPConnection(urlsplit(self.address).netloc)) as connection:
            sent = body if body is None or isinstance(body, bytes) else json.dumps(body)
            headers = {"Content-Type": "application/json"} | (headers or {})
            connection.request("GET" if body is None else "POST", path, sent, headers)
            response = connection.getresponse()
            return Answer(response.status, response.headers, response.read().decode())

    def api(self, name, body=None, **query):
        answer = self.request(f"/api/{name}?{urlencode(query)}", body)
        assert answer.status == 200, answer.text
        return json.loads(answer.text)

    def rows(self, count, **query):
        """Waits until so many incidents match."""
        return until(lambda: (rows := self.api("incidents", **query)["rows"]) and len(rows) >= count and rows)


@contextmanager
def serving(deployment, *options, **variables):
    command = [*COMMAND, "web", "--port", "0", *deployment.options, *map(str, options)]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env=os.environ | variables) as process:
        try:
            said = process.stderr.readline()
            address = re.fullmatch(r"The page is at (\S+)\n", said)
            assert address, said
            yield Site(address[1], process)
        finally:
            process.terminate()
        assert process.wait(timeout=15) == 0, process.stderr.read()


def opened(incident, time=0.0, stream=None, **details):
    details = {"kind": "outlier", "tags": {}, "summary": "m0 is 50", "score": 5.0} | details
    return Event(incident=incident, stream=stream or incident, time=time, source=Source("input", 0, 0), **details)


def closed(incident, opened_at=0.0, peak_score=9.0, **details):
    details |= {"state": "closed", "reason": "recovered", "opened_at": float(opened_at), "peak_score": peak_score}
    return opened(incident, opened_at + 60, **details)

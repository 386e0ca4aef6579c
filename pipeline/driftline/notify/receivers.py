"""Posting to Alertmanager or a webhook. A URL may hold a secret anywhere, so messages name only its host."""

import asyncio
import logging
import math
import time
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

import aiohttp
import msgspec
from yarl import URL

from driftline.errors import DriftlineError
from driftline.notify.outbox import Notice, Pace
from driftline.notify.wording import Wording

TIMEOUT_S = 10.0

log = logging.getLogger(__name__)


class Receiver(ABC):
    kind: str  # also the name of its option
    pace: Pace

    def __init__(self, urls: Sequence[str], token: str | None, wording: Wording) -> None:
        self.urls, self.wording = [parse_url(f"--{self.kind}", url) for url in urls], wording
        self._headers = {"Content-Type": "application/json"}
        if token:
            if not (token.isascii() and token.isprintable()):
                raise DriftlineError(f"the {self.kind} token must be one line of ASCII")
            if any(url.user or url.password for url in self.urls):
                raise DriftlineError(f"give --{self.kind} either a token or a user in its URL, not both")
            self._headers["Authorization"] = f"Bearer {token}"

    def __str__(self) -> str:
        return f"the {self.kind} at {', '.join(str(url.origin()) for url in self.urls)}"

    async def send(self, session: aiohttp.ClientSession, notices: Sequence[Notice]) -> bool:
        """Whether any of the URLs took them."""
        body = msgspec.json.encode(self._body(notices))
        return any(await asyncio.gather(*(self._post(session, self._endpoint(url), body) for url in self.urls)))

    @abstractmethod
    def _body(self, notices: Sequence[Notice]) -> Any: ...

    def _endpoint(self, url: URL) -> URL:
        return url

    async def _post(self, session: aiohttp.ClientSession, url: URL, body: bytes) -> bool:
        try:
            # A redirect would turn the POST into a GET, which succeeds and delivers nothing.
            async with (
                asyncio.timeout(TIMEOUT_S),
                session.post(url, data=body, headers=self._headers, allow_redirects=False) as response,
            ):
                if 200 <= response.status < 300:
                    return True
                problem = f"answers with HTTP {response.status}"
        except (aiohttp.ClientError, OSError) as error:
            problem = f"cannot be reached ({type(error).__name__})"  # its text may quote the URL
        log.warning("%s %s; trying again", f"the {self.kind} at {url.origin()}", problem)
        return False


class Alertmanager(Receiver):
    kind = "alertmanager"
    # It forgets its alerts when it restarts, and by default waits 30 s before it notifies anyone.
    pace = Pace(batch=100, resend_s=20.0, linger_s=45.0)

    def _body(self, notices: Sequence[Notice]) -> Any:
        return [self.wording.for_alertmanager(notice, time.time()) for notice in notices]

    def _endpoint(self, url: URL) -> URL:
        prefix = url.path.rstrip("/").removesuffix("/api/v2/alerts")
        return url.with_path(f"{prefix}/api/v2/alerts").with_query(url.query)


class Webhook(Receiver):
    kind = "webhook"
    pace = Pace(batch=1, resend_s=math.inf, linger_s=0.0)

    def _body(self, notices: Sequence[Notice]) -> Any:
        return self.wording.for_webhook(notices[0])


def parse_url(option: str, text: str) -> URL:
    try:
        url = URL(text)
        if url.scheme in ("http", "https") and url.host and not any(c.isspace() for c in text):
            return url
    except ValueError:
        pass
    raise DriftlineError(f"{option} takes a URL such as http://HOST:PORT or https://HOST/PATH")

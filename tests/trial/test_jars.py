import hashlib
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from driftline.errors import DriftlineError
from driftline.trial.jars import Jar, fetch

CONTENT = b"a small jar" * 10_000
JAR = Jar("org.example:small:1.0", hashlib.sha256(CONTENT).hexdigest())


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        if self.path != "/org/example/small/1.0/small-1.0.jar":
            self.send_error(404)
            return
        self.server.before_answer()
        self.send_response(200)
        self.send_header("Content-Length", str(len(CONTENT)))
        self.end_headers()
        self.wfile.write(self.server.body)


class Repository(ThreadingHTTPServer):
    """A Maven repository on loopback that holds one jar."""

    body = CONTENT

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=[0.01]).start()

    def before_answer(self):
        pass

    def go_offline(self):
        self.shutdown()
        self.server_close()


@pytest.fixture
def repository():
    server = Repository()
    yield server
    server.go_offline()


def test_a_cached_jar_needs_no_network(repository, tmp_path):
    fetch([JAR], tmp_path, repository.url)
    repository.go_offline()

    [path] = fetch([JAR], tmp_path, repository.url)

    assert path.read_bytes() == CONTENT


def test_a_jar_damaged_in_the_cache_is_fetched_again(repository, tmp_path):
    [path] = fetch([JAR], tmp_path, repository.url)
    path.write_bytes(CONTENT[:100])

    fetch([JAR], tmp_path, repository.url)

    assert path.read_bytes() == CONTENT


@pytest.mark.parametrize(
    ("body", "reason"),
    [(CONTENT[:50_000], "Cannot download"), (CONTENT[::-1], "wrong checksum")],
    ids=["cut short", "altered"],
)
def test_a_bad_download_leaves_nothing_in_the_cache(repository, tmp_path, body, reason):
    repository.body = body

    with pytest.raises(DriftlineError, match=reason):
        fetch([JAR], tmp_path, repository.url)

    assert list(tmp_path.iterdir()) == []


def test_two_fetches_at_once_both_get_the_whole_jar(repository, tmp_path):
    repository.before_answer = threading.Barrier(2, timeout=30).wait

    with ThreadPoolExecutor(2) as pool:
        contents = pool.map(lambda _: fetch([JAR], tmp_path, repository.url)[0].read_bytes(), range(2))

    assert list(contents) == [CONTENT, CONTENT]
    assert list(tmp_path.iterdir()) == [JAR.path_in(tmp_path)]


def test_no_network_is_reported_in_one_line(repository, tmp_path):
    repository.go_offline()

    with pytest.raises(DriftlineError, match=r"\ACannot download org\.example:small.*needs the network.*\Z"):
        fetch([JAR], tmp_path, repository.url)


def test_a_jar_that_the_repository_lacks_is_named(repository, tmp_path):
    with pytest.raises(DriftlineError, match=r"org\.example:absent:1\.0"):
        fetch([JAR._replace(coordinates="org.example:absent:1.0")], tmp_path, repository.url)


def test_a_cache_that_cannot_be_made_is_named(repository, tmp_path):
    (tmp_path / "file").touch()

    with pytest.raises(DriftlineError, match=r"Cannot keep Kafka's jars in .*file"):
        fetch([JAR], tmp_path / "file" / "jars", repository.url)

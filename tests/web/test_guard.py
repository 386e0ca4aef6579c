import asyncio
from contextlib import closing

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from driftline.cli.web import DEFAULT_PORT, web
from driftline.kafka.internals.cluster import connect
from driftline.kafka.topics import ensure_topics
from tests.support.commands import until
from tests.support.deployment import Deployment
from tests.web.support import TOKEN, serving

MUTE = {"tags": {"host": "web-0"}, "seconds": 60}


@pytest.fixture(scope="module")
def idle(broker, tmp_path_factory):
    """A deployment that has its topics, and no worker."""

    async def make_topics():
        async with connect(made.connection) as client:
            await ensure_topics(client, made.connection, 1)

    with closing(Deployment(broker.address, tmp_path_factory.mktemp("guard"))) as made:
        asyncio.run(make_topics())
        yield made


@pytest.fixture(scope="module")
def site(idle):
    with serving(idle) as running:
        until(lambda: running.api("status")["status"] == "live")
        yield running


def test_it_listens_on_loopback(site):
    assert site.address.startswith("http://127.0.0.1:")


@pytest.mark.parametrize("host", ["0.0.0.0", "::", ""])
def test_any_other_address_needs_a_token(idle, host):
    assert "needs a token" in idle.run("web", "--host", host, status=1).stderr


def test_a_token_that_could_be_guessed_is_refused_and_not_shown(idle):
    said = idle.run("web", status=1, env={"DRIFTLINE_TOKEN": "hunter2"}).stderr
    assert "16 to" in said and "hunter2" not in said


def test_a_port_in_use_is_one_clear_line(idle, site):
    port = site.address.rstrip("/").rpartition(":")[2]
    assert f"cannot listen on 127.0.0.1, port {port}" in idle.run("web", "--port", port, status=1).stderr


def test_the_port_variable_that_kubernetes_sets_is_ignored(monkeypatch):
    monkeypatch.setenv("DRIFTLINE_PORT", "tcp://127.0.0.1:80")
    assert web.make_context("web", []).params["port"] == DEFAULT_PORT


def test_another_site_can_neither_read_nor_change_anything(idle, site):
    for headers in (
        {"Host": "rebound.example"},
        {"Host": "localhost.rebound.example:80"},
        {"Origin": "http://other.example"},
        {"Origin": "null"},
        {"Origin": "http://127.0.0.1:1"},
        {"Sec-Fetch-Site": "cross-site"},
        {"Sec-Fetch-Site": "same-site"},
    ):
        assert site.request("/api/incidents", headers=headers).status == 403
        assert site.request("/api/mute", MUTE, headers).status == 403
    assert site.request("/api/mute", MUTE, {"Content-Type": "text/plain"}).status == 415
    assert site.request("/api/mute").status == 405
    assert not idle.messages("features")
    assert site.request("/api/mute", MUTE, {"Host": "localhost:80", "Origin": "http://localhost:80"}).status == 200
    assert len(idle.wait_for("features", 1)) == 1


@pytest.mark.parametrize("path", ["/", "/static/app.js", "/api/status", "/nowhere"])
def test_every_answer_forbids_framing_and_foreign_content(site, path):
    headers = site.request(path).headers
    policy = headers["Content-Security-Policy"]
    assert "default-src 'none'" in policy and "frame-ancestors 'none'" in policy and "unsafe" not in policy
    assert headers["X-Content-Type-Options"] == "nosniff" and "Access-Control-Allow-Origin" not in headers


@pytest.mark.parametrize("path", ["/static/../guard.py", "/static/%2e%2e/guard.py", "/static/"])
def test_only_the_pages_own_files_are_served(site, path):
    assert site.request(path).status in (403, 404)


def test_with_a_token_only_the_empty_page_and_the_health_check_are_open(idle, tmp_path):
    (tmp_path / "token").write_text(f"{TOKEN}\n")
    with serving(idle, "--token-file", tmp_path / "token") as site:
        assert [site.request(path).status for path in ("/", "/healthz")] == [200, 200]
        for wrong in "", "Bearer ", f"Bearer {TOKEN[:-1]}", TOKEN, "Bearer é":
            assert site.request("/api/incidents", headers={"Authorization": wrong}).status == 401
            assert site.request("/api/mute", MUTE, {"Authorization": wrong}).status == 401
        headers = {"Authorization": f"Bearer {TOKEN}", "Host": "driftline.example"}
        assert site.request("/api/incidents", headers=headers).status == 200


@pytest.mark.parametrize(
    ("path", "body", "status", "cause"),
    [
        ("/api/incidents?limit=0", None, 400, "limit"),
        ("/api/incidents?state=ajar", None, 400, "ajar"),
        ("/api/incident?id=nothing", None, 404, "nothing"),
        ("/api/feedback", {"incident": "nothing", "real": True}, 404, "nothing"),
        ("/api/mute", {"tags": {}, "seconds": 60}, 400, "tags"),
        ("/api/mute", MUTE | {"seconds": -1}, 400, "seconds"),
        ("/api/name", {"family": "none", "node": 1, "name": "x"}, 503, "has no model"),
        ("/api/stream", {"stream": "x" * 100_000}, 413, "size"),
        ("/api/stream", {"stream": "web-0"}, 503, "no worker answered"),
    ],
)
def test_a_request_that_fails_names_the_cause(site, path, body, status, cause):
    answer = site.request(path, body)
    assert answer.status == status and cause in answer.text


@settings(max_examples=50)
@given(st.sampled_from(["stream", "feedback", "mute", "name"]), st.binary(), st.sampled_from([b"", b'{"stream":"']))
def test_a_body_that_makes_no_sense_is_refused(site, name, body, start):
    assert site.request(f"/api/{name}", start + body).status == 400

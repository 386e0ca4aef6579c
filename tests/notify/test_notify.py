"""`driftline notify` on a real broker."""

import asyncio
import base64
import time
from urllib.request import urlopen

import msgspec
import pytest

from driftline.kafka.internals.cluster import connect
from driftline.kafka.topics import ensure_topics, partition_of
from tests.notify.helpers import Hook, closed, opened, start_notify
from tests.support.commands import driftline, free_port, until
from tests.support.telemetry import fleet

PARTITIONS = 3


@pytest.fixture
def hook():
    with Hook() as server:
        yield server


@pytest.fixture
def publish(deployment):
    """Writes events as a worker would."""

    async def create_topics():
        async with connect(deployment.connection) as client:
            await ensure_topics(client, deployment.connection, PARTITIONS)

    def send(*events):
        for event in events:
            producer.produce(topic, msgspec.json.encode(event), partition=partition_of(event.stream, PARTITIONS))
        assert producer.flush(60) == 0

    asyncio.run(create_topics())
    producer, topic = deployment.producer(), f"{deployment.name}.anomalies"
    return send


def test_a_first_start_sends_what_is_open_and_nothing_that_has_closed(deployment, publish, hook, tmp_path):
    old, port = opened("old", time.time()), free_port()
    publish(old, closed(old, 1), opened("current", time.time(), team="db"))
    deployment.send([{"not": "an event"}], f"{deployment.name}.anomalies")

    notify = start_notify(deployment, tmp_path, "--webhook", hook.url, "--health-port", port)

    [body] = until(lambda: hook.bodies)
    assert (body["status"], body["severity"], body["event"]["stream"]) == ("firing", "page", "current")
    assert body["labels"]["team"] == "db"
    assert "not an event" in notify.log
    with urlopen(f"http://127.0.0.1:{port}/healthz") as response:
        assert response.status == 200
    notify.stop()


def test_nothing_is_lost_while_the_receiver_and_then_notify_are_down(deployment, publish, hook, tmp_path):
    url = hook.url.replace("//", "//user:hunter2@") + "/hunter2?key=hunter2"
    hook.status = 302
    first = start_notify(deployment, tmp_path, "--webhook", url)
    refused, lasting = opened("refused", time.time(), team="a"), opened("lasting", time.time(), team="b")
    publish(refused, lasting)
    until(lambda: hook.refused)
    publish(closed(refused, 5))
    first.wait_for("HTTP 302").kill()

    missed = opened("missed", time.time(), team="c")
    publish(missed)
    time.sleep(1)
    publish(closed(missed, 1))
    hook.status = 200
    second = start_notify(deployment, tmp_path, "--webhook", url)

    until(lambda: len(hook.bodies) == 5)
    assert hook.statuses("refused") == hook.statuses("missed") == ["firing", "resolved"]
    assert hook.statuses("lasting") == ["firing"]
    assert hook.authorizations == {f"Basic {base64.b64encode(b'user:hunter2').decode()}"}
    assert "hunter2" not in first.log + second.log


def test_a_second_notify_takes_over_and_repeats_nothing(deployment, publish, hook, tmp_path):
    (token := tmp_path / "token").write_text("sesame\n")
    options = "--webhook", hook.url, "--webhook-token-file", token
    first = start_notify(deployment, tmp_path, *options)
    publish(incident := opened("web-1", time.time()))
    until(lambda: hook.bodies)
    until(lambda: sum(b'"alert"' in message.key() for message in deployment.messages("alerts")) == 2)

    start_notify(deployment, tmp_path, *options)
    publish(closed(incident, 10))

    assert first.wait(60) == 1
    assert "has taken over" in first.log
    until(lambda: "resolved" in hook.statuses("web-1"))
    assert hook.statuses("web-1") == ["firing", "resolved"]
    assert hook.authorizations == {"Bearer sesame"}


def test_an_outage_across_partitions_is_one_page(deployment, publish, hook, tmp_path):
    start_notify(deployment, tmp_path, "--webhook", hook.url)
    outage = [opened(f"web-{number}", time.time(), team="web") for number in range(500)]

    publish(*outage)
    until(lambda: len(hook.bodies) >= 501)
    publish(*(closed(event, 10) for event in outage))
    until(lambda: len(hook.bodies) >= 1002)

    pages = [body for body in hook.bodies if body["severity"] == "page"]
    assert [(page["status"], page["incidents"]) for page in pages] == [("firing", 500), ("resolved", 500)]
    assert pages[0]["labels"]["team"] == "web"


def test_incidents_that_closed_while_a_worker_caught_up_page_nobody(deployment, publish, hook, tmp_path):
    start_notify(deployment, tmp_path, "--webhook", hook.url)
    steps = 900
    rows = fleet(hosts=3, steps=steps, start=time.time() - 60 * (steps + 30))
    for row in rows[-3 * 10 :: 3]:
        row["m1"] += 1000
    deployment.create()
    deployment.send(rows)

    deployment.start_worker("--key", "host")

    [body] = until(lambda: hook.bodies)
    events = deployment.events()
    over = {event["incident"] for event in events if event["state"] == "closed"}
    assert len(over) >= 3
    assert {event["incident"] for event in events} - over == {body["event"]["incident"]}


def test_a_workers_evidence_turns_an_incident_into_a_page(deployment, hook, tmp_path):
    rows = fleet(hosts=1, steps=500, faults=False, start=time.time() - 500 * 60)
    for row in rows[400:]:
        row["m0"] += 12
    deployment.create()
    deployment.start_worker("--key", "host")
    start_notify(deployment, tmp_path, "--webhook", hook.url, "--pages-per-week", "1e-20")  # a bar of about 50

    deployment.send(rows[:403])
    until(lambda: hook.bodies)
    deployment.send(rows[403:440])
    until(lambda: len(hook.bodies) == 2)

    assert [(body["severity"], body["status"]) for body in hook.bodies] == [("info", "firing"), ("page", "firing")]


@pytest.mark.parametrize(
    ("options", "status", "message"),
    [
        ([], 2, "give --alertmanager URL or --webhook URL"),
        (["--webhook", "user:hunter2@127.0.0.1"], 1, "--webhook takes a URL"),
        (["--alertmanager", "http://user:hunter2@127.0.0.1:port"], 1, "--alertmanager takes a URL"),
    ],
)
def test_bad_options_get_one_line_with_no_secret(deployment, options, status, message):
    said = driftline("notify", *deployment.options, *options, status=status).stderr

    assert message in said
    assert "hunter2" not in said

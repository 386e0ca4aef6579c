"""Producers' formats, packed batches and dead letters, on a real broker."""

import asyncio
import json
import subprocess

import numpy as np
import pytest

from driftline import DriftlineError, Producer
from driftline.records.messages import Decoder
from driftline.settings import Reading
from tests.records import samples
from tests.records.plain import fetch
from tests.records.samples import MESSAGES, T, telegraf
from tests.support.commands import COMMAND, detect, driftline


def send(deployment, values, **options):
    producer = deployment.producer()
    for value in values:
        producer.produce(deployment.input, value, **options)
    assert producer.flush(30) == 0


def waiting(deployment):
    groups = map(json.loads, deployment.run("dead-letters", "--json").stdout.splitlines())
    return {group["cause"]: group["count"] for group in groups}


def test_formats_mixed_on_one_topic_give_the_results_of_their_file(deployment, tmp_path):
    noise = np.random.default_rng(0).random(300).tolist()
    lines = []
    for n, value in enumerate(noise):
        time = T + 60 * n
        net = telegraf("net", time, bytes_sent=1000 * n + int(100 * value))
        orders = samples.metric("orders", "sum", samples.point(time, asDouble=n + value), isMonotonic=True)
        lines += [{"metrics": [net, telegraf("cpu", time, usage_user=value + 50 * (n == 280))]}, samples.otlp(orders)]
        lines += [samples.ZEEK | {"ts": time, "duration": value}, {"time": time, "plain": value}]
    path = tmp_path / "mixed.jsonl"
    path.write_text("".join(json.dumps(line) + "\n" for line in lines))
    deployment.create(partitions=3)
    deployment.run("replay", path, "--input", deployment.input)
    deployment.start_worker()

    assignments, events = detect(path)

    assert len(assignments) == 5 * len(noise)
    assert "cpu,host=web-7" in {event["stream"] for event in events if event["kind"] == "outlier"}
    deployment.assert_equals((assignments, events))


def test_inspect_reads_every_encoding_from_a_topic(deployment):
    command = "inspect", "--input", deployment.input, "--broker", deployment.connection.broker
    assert "has no topic" in driftline(*command, status=1).stderr
    deployment.create(partitions=2)
    send(deployment, [*MESSAGES.values(), b"\0\0\0\0\7avro"])
    output = driftline(*command).stdout
    assert "Read 16 records as goflow2, metricbeat, otlp, prometheus, suricata, telegraf, zeek," in output
    assert "4  disk,host=web-7\n" in output
    assert "framed for a schema registry (schema id 7)" in output
    assert f'input = ["{deployment.input}"]' in output


def test_packed_batches_give_the_results_of_the_same_records_in_a_file(deployment, tmp_path):
    values = np.random.default_rng(1).normal(size=(3000, 2))
    values[::7, 1] = np.nan
    hosts, times = np.array([f"web-{n % 5}" for n in range(len(values))]), T + np.arange(len(values))
    path = tmp_path / "same.jsonl"
    rows = zip(hosts.tolist(), times.tolist(), values.tolist(), strict=True)
    path.write_text("".join(json.dumps({"host": h, "time": t, "a": a, "b": b}) + "\n" for h, t, (a, b) in rows))
    deployment.create(partitions=3)
    deployment.start_worker()

    with Producer(deployment.input, deployment.connection.broker) as producer:
        tags = {host: {"host": host} for host in hosts.tolist()}
        for some in np.array_split(np.arange(len(values)), 3):
            producer.send(values[some], ["a", "b"], stream=hosts[some], time=times[some].astype("M8[s]"), tags=tags)

    deployment.assert_equals(detect(path, "--key", "host"))


def test_a_producer_cuts_a_large_batch_and_works_within_an_event_loop(deployment):
    async def in_a_notebook():
        with Producer(f"{deployment.name}.input", deployment.connection) as producer:
            producer.send(np.zeros((0, 1)), ["a"])
            producer.send(np.arange(300_000.0).reshape(-1, 3), ["a", "b", "c"], stream="pump")
            with pytest.raises(ValueError, match="stream has 2 entries for 3 records"):
                producer.send(np.zeros((3, 1)), ["a"], stream=["x", "y"])
            with pytest.raises(ValueError, match="not in epoch seconds"):
                producer.send([[1.0]], ["a"], time=1000 * T)
        with pytest.raises(DriftlineError, match="closed"):
            producer.send([[1.0]], ["a"])

    asyncio.run(in_a_notebook())

    batch, rejects = Decoder(Reading()).decode(fetch([message.value() for message in deployment.messages("input")]))
    assert not rejects
    assert batch.value.tolist() == list(range(300_000))


def test_dead_letters_are_grouped_and_go_back_in_once_with_their_own_time(deployment):
    deployment.create(partitions=2)
    lacking = [json.dumps({"machine": "a", "load": n}) for n in range(20)]
    send(deployment, lacking, timestamp=1000 * T, headers={"trace": "x"}, partition=1)
    send(deployment, [b"{one", b"{two", b"\0\0\0\0\7avro"])
    worker = deployment.start_worker("--key", "host")
    letter = deployment.wait_for("dead-letters", 23)[0]
    worker.stop()
    producer = deployment.producer()  # as a worker does that is killed before it commits
    producer.produce(letter.topic(), letter.value(), headers=letter.headers())
    assert producer.flush(30) == 0
    framed = "framed for a schema registry"
    assert waiting(deployment) == {"no value for --key 'host'": 20, "not valid JSON": 2, framed: 1}
    assert "its other fields are: load, machine" in deployment.run("dead-letters").stdout

    worker = deployment.start_worker("--key", "machine")
    command = [*COMMAND, "dead-letters", "--resend", "--reason", "no value", *deployment.options]
    assert 0 in [run.wait() for run in [subprocess.Popen(command) for _ in range(2)]]  # one may fence the other
    assert waiting(deployment) == {"not valid JSON": 2, framed: 1}
    assert "Sent 3 messages" in deployment.run("dead-letters", "--resend").stderr

    again = deployment.wait_for("dead-letters", 27)[24:]
    deployment.assignments(20)
    worker.stop()
    assert [(row["stream"], row["time"], row["partition"]) for row in deployment.assignments(0)] == [("a", T, 1)] * 20
    assert [len(each.headers()) for each in again] == [7] * 3  # those of the first time are gone
    assert waiting(deployment) == {"not valid JSON": 2, framed: 1}

import json
import time

import msgpack
from confluent_kafka import TopicPartition
from confluent_kafka.admin import ConfigResource, OffsetSpec

from tests.support.commands import detect, until
from tests.support.telemetry import START, fleet, write_lines


def test_a_replayed_file_gives_what_detect_gives(deployment, tmp_path):
    rows = fleet(hosts=7, steps=900)
    path = write_lines(tmp_path / "fleet.jsonl", rows)
    deployment.create(partitions=4)
    deployment.run("replay", path, "--input", deployment.input, "--key", "host")
    worker = deployment.start_worker("--key", "host")

    detected = detect(path, "--key", "host")
    assert len(detected[1]) >= 28
    deployment.assert_equals(detected)
    assert all(m.key().decode() == json.loads(m.value())["stream"] for m in deployment.messages("assignments"))
    assert "catching up: 6,300 messages behind" in worker.log
    assert "warning" not in worker.log
    assert not list(worker.home.iterdir())

    lines = deployment.run("tail", "--no-follow").stdout.splitlines()
    assert len(lines) == len(detected[1])
    assert lines[0].startswith("2026-01-01 05:00:00  opened  web-0  m0 is ")


def test_a_file_with_no_clock_and_no_key_gives_what_detect_gives(deployment, tmp_path):
    path = tmp_path / "plain.csv"
    path.write_text("a;b\n" + "".join(f"{row['m0']};{row['m1']}\n" for row in fleet(hosts=1)))
    deployment.start_worker().wait_for("does not exist; waiting")
    deployment.run("replay", path, "--input", deployment.input)
    deployment.assert_equals(detect(path))


def test_every_encoding_and_codec_is_read_and_bad_messages_are_set_aside(deployment):
    deployment.create(max_message_bytes=10_000_000)
    good = [b'{"cpu": {"user": 1.5}}', msgpack.packb({"cpu": {"user": 2}}), b"[1, 2.5]", msgpack.packb([1, 2.5])]
    bad = [b"{not json", b"\xff\xfe", b"", b'"text"', b"x" * 3_000_000]
    for codec in "none", "gzip", "snappy", "lz4", "zstd":
        producer = deployment.producer(**{"compression.type": codec, "message.max.bytes": 10_000_000})
        for value in good[0], *bad, None, *good[1:]:
            producer.produce(deployment.input, value, codec, headers={"trace": "t1"}, timestamp=int(time.time()) * 1000)
        producer.flush()
    deployment.start_worker()

    assignments, letters = deployment.assignments(20), deployment.wait_for("dead-letters", 25)
    assert sorted(a["offset"] for a in assignments) == [n + i for n in range(0, 50, 10) for i in (0, 7, 8, 9)]
    assert all(abs(a["time"] - time.time()) < 300 for a in assignments)
    assert [letter.value() for letter in letters] == bad * 5
    headers = {name.removeprefix("__streams.errors."): value.decode() for name, value in letters[0].headers()}
    assert [headers[name] for name in ("trace", "topic", "partition", "offset")] == ["t1", deployment.input, "0", "1"]
    assert "JSON" in headers["message"]
    assert letters[0].key() == b"none"


def test_a_message_too_large_for_the_dead_letters_leaves_its_origin(deployment):
    deployment.create()
    deployment.create(f"{deployment.name}.dead-letters", max_message_bytes=5000)
    producer = deployment.producer()
    for value in bytes(hash(str(n)) % 256 for n in range(50_000)), b"small", b'{"a": 1}':
        producer.produce(deployment.input, value)
    producer.flush()
    deployment.start_worker()

    assert deployment.assignments(1)[0]["offset"] == 2
    large, small = deployment.wait_for("dead-letters", 2)
    assert b"too large" in dict(large.headers())["__streams.errors.message"]
    assert small.value() == b"small"


def test_it_creates_its_topics_with_their_settings(deployment):
    deployment.start_worker().wait_for("scoring 3 of 3")

    def setting(role, name):
        resource = ConfigResource("topic", f"{deployment.name}.{role}")
        return deployment.admin.describe_configs([resource])[resource].result()[name].value

    assert setting("features", "retention.ms") == "-1"
    assert setting("state", "cleanup.policy") == setting("models", "cleanup.policy") == "compact"
    assert "compact" in setting("history", "cleanup.policy")
    assert not deployment.partitions(deployment.input)
    refusal = deployment.run("worker", "--input", "x", "--partitions", 5, status=1).stderr
    assert "fixed for life" in refusal


def test_a_first_start_begins_where_it_is_told_and_later_ones_go_on(deployment):
    deployment.create()
    producer = deployment.producer()
    for age_s in 7200, 60:
        producer.produce(deployment.input, b'{"a": 1}', timestamp=int((time.time() - age_s) * 1000))
    producer.flush()
    worker = deployment.start_worker("--from", "1h")
    deployment.assignments(1)
    worker.stop()
    deployment.send([{"a": 2}])
    deployment.start_worker("--from", "latest")
    assert [a["offset"] for a in deployment.assignments(2)] == [1, 2]


def test_features_is_cut_below_the_checkpoint_and_the_table_holds_each_stream(deployment):
    deployment.create()
    deployment.send(fleet(hosts=2, steps=2000))
    deployment.start_worker("--no-assignments", partitions=1)
    until(lambda: b'["head"]' in {message.key() for message in deployment.messages("state")})
    features = TopicPartition(f"{deployment.name}.features", 0)

    until(lambda: deployment.admin.list_offsets({features: OffsetSpec.earliest()})[features].result().offset)
    keys = [json.loads(message.key()) for message in deployment.messages("state")]
    assert {key[2] for key in keys if key[0] == "stream"} == {"web-0", "web-1"}
    assert deployment.events()
    assert not deployment.messages("assignments")


def test_feedback_and_mutes_reach_the_worker(deployment):
    rows = fleet(hosts=3, steps=900)
    deployment.create()
    deployment.send(rows[:1500])
    deployment.start_worker("--key", "host")
    first = {event["stream"]: event["incident"] for event in deployment.events(6)}

    deployment.run("feedback", first["web-0"], "expected")
    deployment.run("feedback", first["web-1"], "real", "--name", "disk full")
    deployment.run("mute", "host=web-2", "--start", START + 700 * 60, "--for", "4h")
    assert "no incident 'nope'" in deployment.run("feedback", "nope", "real", status=1).stderr
    deployment.send(rows[1500:])
    deployment.assignments(len(rows))

    later = [event for event in deployment.events(8) if event["time"] > START + 700 * 60]
    assert [(event["stream"], event["name"]) for event in later] == [("web-1", "disk full")] * 2


def test_a_stream_that_stops_is_missed_while_its_neighbour_is_not(deployment):
    deployment.create(partitions=2)
    deployment.start_worker()
    deployment.send(fleet(hosts=2, steps=60, start=time.time() - 60, interval=1.0))

    def events_while_one_goes_on():
        deployment.send([{"host": "web-0", "time": time.time(), "m0": 10.0, "m1": 20.0, "m2": 30.0}])
        time.sleep(0.5)
        return [event for event in deployment.events() if event["kind"] == "silence"]

    assert [event["stream"] for event in until(events_while_one_goes_on)] == ["web-1"]


def test_a_worker_killed_in_mid_stream_loses_and_doubles_nothing(deployment, tmp_path):
    rows = fleet(hosts=20, steps=6000)
    deployment.create(partitions=4)
    deployment.send(rows[:20_000])
    first = deployment.start_worker("--key", "host")
    deployment.wait_for("assignments", 20_000)
    first.stop()  # leaves a checkpoint, so that the kill below needs both it and a replay

    deployment.send(rows[20_000:100_000])
    second = deployment.start_worker("--key", "host")
    second.wait_for("catching up")
    deployment.wait_for("assignments", 20_001)
    second.kill()
    deployment.send(rows[100_000:])
    deployment.start_worker("--key", "host")

    deployment.assert_equals(detect(write_lines(tmp_path / "fleet.jsonl", rows), "--key", "host"))

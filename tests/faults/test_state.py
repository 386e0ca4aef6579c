import asyncio
import json

from driftline.kafka.internals.cluster import connect
from driftline.kafka.internals.reader import Reader
from driftline.kafka.topics import find_topics
from tests.faults import rigged
from tests.faults.load import KEY, Load
from tests.support.commands import until
from tests.support.telemetry import fleet


def stored_keys(deployment):
    """What is left after compaction."""

    async def read():
        async with connect(deployment.connection) as client:
            partitions = (await find_topics(client, deployment.connection)).all_partitions("state")
            return [record.key async for fetched in Reader(client).read_all(partitions) for record in fetched.records]

    return asyncio.run(read())


def test_recovery_from_a_compacted_changelog_with_aborted_transactions_and_tombstones(deployment, tmp_path):
    deployment.create(partitions=2)
    eager = {"segment_ms": 300, "delete_retention_ms": 100, "min_cleanable_dirty_ratio": 0.001}
    deployment.create(f"{deployment.name}.state", 3, cleanup_policy="compact", **eager)
    with Load(deployment, tmp_path) as load:
        deployment.start_worker(*KEY, command=rigged.command("checkpoint_often", "die_before_commit")).wait(120)
        second = deployment.start_worker(*KEY, command=rigged.command("checkpoint_often"))
        deployment.wait_for("anomalies", 48)  # each closing leaves a tombstone
        for _ in range(20):
            load.wait_until_scored()
        until(lambda: stored_keys(deployment).count(b'["barrier"]') == 3)
        second.kill()
        deployment.start_worker(*KEY)


def test_recovery_reads_nothing_from_before_the_last_whole_checkpoint(deployment, tmp_path):
    deployment.create(partitions=2)
    deployment.create(f"{deployment.name}.state", 1, cleanup_policy="compact")
    producer = deployment.producer()
    with Load(deployment, tmp_path) as load:
        first = deployment.start_worker(*KEY, command=rigged.command("checkpoint_often"), partitions=1)
        load.wait_until_scored()
        producer.produce(f"{deployment.name}.state", b"\x63would be refused", json.dumps(["old"]))
        producer.flush()

        def streams_saved_since():
            keys = stored_keys(deployment)
            return [key for key in keys[keys.index(b'["old"]') :] if key.startswith(b'["stream"')]

        until(lambda: len(keys := streams_saved_since()) > 4 * len(set(keys)))
        first.kill()
        deployment.start_worker(*KEY, partitions=1)


def test_changed_settings_keep_what_still_applies_and_say_what_does_not(deployment):
    rows = fleet(hosts=1, steps=300)
    deployment.create()
    for start, options in (0, ()), (200, ("--ignore", "m2", "--half-life", "1d")), (250, ("--clusters", 2)):
        deployment.send(rows[start : 200 if not start else start + 50])
        worker = deployment.start_worker(*options)
        assignments = deployment.assignments(200 if not start else start + 50)
        worker.stop()

    assert assignments[200]["score"] is not None
    assert "--ignore was not set and is now m2: what was learned is kept" in deployment.workers[1].log
    assert assignments[250]["score"] is None
    assert deployment.workers[2].log.count("--clusters was not set and is now 2: every stream learns anew") == 1


def test_state_in_a_newer_format_is_refused_and_left_intact(deployment):
    deployment.create(f"{deployment.name}.state", 1, cleanup_policy="compact")
    producer = deployment.producer()
    producer.produce(f"{deployment.name}.state", b"\x63from the future", json.dumps(["head"]))
    producer.flush()

    refusal = deployment.run("worker", "--input", deployment.input, "--partitions", 1, status=1).stderr
    assert "format version 99" in refusal.splitlines()[-1]
    assert [message.value() for message in deployment.messages("state")] == [b"\x63from the future"]


def test_a_topic_that_would_drop_what_recovery_needs_is_refused(deployment):
    deployment.create(f"{deployment.name}.features", retention_ms=3_600_000)
    assert "retention.ms=3600000" in deployment.run("worker", "--input", deployment.input, status=1).stderr

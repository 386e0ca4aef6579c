import json
import time

from confluent_kafka import TopicPartition
from confluent_kafka.admin import NewPartitions

from tests.faults.load import KEY
from tests.support.commands import detect, until
from tests.support.telemetry import fleet, write_lines

ROWS = fleet(hosts=4, steps=900)


def check(deployment, tmp_path, rows):
    deployment.assert_equals(detect(write_lines(tmp_path / "sent.jsonl", rows), *KEY))


def test_messages_that_retention_removed_are_counted(deployment, tmp_path):
    deployment.create()
    deployment.send(ROWS[:1000])
    first = deployment.start_worker(*KEY)
    deployment.assignments(1000)
    first.stop()
    deployment.send(ROWS[1000:])
    for deleted in deployment.admin.delete_records([TopicPartition(deployment.input, 0, 1100)]).values():
        deleted.result()

    deployment.start_worker(*KEY).wait_for("100 messages were deleted")
    check(deployment, tmp_path, ROWS[:1000] + ROWS[1100:])


def test_an_input_that_appears_grows_and_is_made_again(deployment, tmp_path):
    deployment.start_worker(*KEY, "--from", "latest").wait_for("does not exist")
    deployment.create()
    deployment.send(ROWS[:1000])
    deployment.assignments(1000)

    deployment.admin.create_partitions([NewPartitions(deployment.input, 5)])[deployment.input].result()
    until(lambda: len(deployment.partitions(deployment.input)) == 5)
    deployment.send(ROWS[1000:1400])
    deployment.assignments(1400)

    deployment.admin.delete_topics([deployment.input])[deployment.input].result()
    deployment.create()
    deployment.send(ROWS[1400:])  # more than the old topic held, so its offsets are all in range
    check(deployment, tmp_path, ROWS)


def test_aborted_input_is_not_scored_and_leaves_no_lag(deployment, tmp_path):
    deployment.create()
    producer = deployment.producer(**{"transactional.id": deployment.input})
    producer.init_transactions()
    for rows, commit in (ROWS[:100], True), (ROWS[500:600], False), (ROWS[100:200], True), (ROWS[600:700], False):
        producer.begin_transaction()
        for row in rows:
            producer.produce(deployment.input, json.dumps(row), row["host"])
        producer.flush()
        producer.commit_transaction() if commit else producer.abort_transaction()
    deployment.start_worker(*KEY)
    check(deployment, tmp_path, ROWS[:200])
    assert deployment.committed(deployment.input) == [404]


def test_a_backlog_from_a_producer_with_no_keys_raises_no_burst(deployment):
    start = time.time() - 7200
    rows = fleet(hosts=50, steps=720, faults=False, start=start, interval=10.0, width=8)
    for step, row in enumerate(rows):  # each stream drifts, so that old records look wrong beside new ones
        row["m0"] += 8 * step / len(rows)
    deployment.create(partitions=12)
    deployment.send(rows, key=None, **{"sticky.partitioning.linger.ms": 0})
    deployment.start_worker(*KEY)

    deployment.assignments(len(rows))
    assert (
        len([event for event in deployment.events() if (event["state"], event["kind"]) == ("opened", "outlier")]) <= 2
    )


def test_past_the_cap_the_log_names_the_key(deployment):
    deployment.create()
    deployment.send([{"host": f"request-{n}", "a": 1} for n in range(100)])
    worker = deployment.start_worker(*KEY, "--max-streams", 9).wait_for("Streams are named by host")
    assert sum(a["cluster"] is not None for a in deployment.assignments(100)) == 9
    assert worker.poll() is None

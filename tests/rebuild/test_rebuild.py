import asyncio
import json
import subprocess
import threading

import numpy as np
import pytest
from confluent_kafka import OFFSET_BEGINNING, Consumer, KafkaError, TopicPartition

from driftline.kafka.internals.cluster import connect
from driftline.kafka.internals.writer import Parcel
from driftline.kafka.shelf import Overtaken, changing_models
from driftline.kafka.topics import find_topics
from driftline.scoring import history, stored
from driftline.scoring.fleet import model_parts
from driftline_models.ghsog import Model, train
from driftline_models.table import Field, Table
from tests.scoring.test_fleet import model_bytes, shifted
from tests.support.commands import COMMAND, detect, until
from tests.support.deployment import by_stream
from tests.support.telemetry import START, fleet, write_lines


def count_stored(deployment, topic):
    consumer = Consumer(deployment.client_config | {"group.id": "count", "enable.partition.eof": True})
    consumer.assign([TopicPartition(topic, 0, OFFSET_BEGINNING)])
    count = 0
    while not ((message := consumer.poll()).error() and message.error().code() == KafkaError._PARTITION_EOF):
        count += 1
    consumer.close()
    return count


def test_a_model_is_rebuilt_from_compacted_history_and_switched_to_under_load(deployment, tmp_path):
    rows = [row | {"role": row["host"][:2]} for pair in zip(
        fleet(hosts=2, steps=9000), shifted(fleet(hosts=2, steps=9000, prefix="db", seed=1), m2=30), strict=True
    ) for row in pair]  # fmt: skip
    topic = f"{deployment.name}.history"
    deployment.create(partitions=2)
    deployment.create(topic, cleanup_policy="compact", segment_ms=500, min_cleanable_dirty_ratio=0.001)
    options = "--key", "host", "--label", "role"
    worker = deployment.start_worker(*options)
    deployment.send(rows[:20_000])
    deployment.assignments(20_000)
    sent, rebuilt = 20_000, threading.Event()

    def keep_sending():
        nonlocal sent
        while not rebuilt.wait(0.05) and sent < 34_000:
            deployment.send(rows[sent : sent + 8])
            sent += 8

    sender = threading.Thread(target=keep_sending)
    sender.start()
    try:
        until(lambda: count_stored(deployment, topic) < 4 * history.SLOTS + 100)  # some 4,000 were written
        assert "version 1 is in use" in deployment.run("rebuild").stderr
    finally:
        rebuilt.set()
        sender.join()
    deployment.send(rows[sent:32_000])
    deployment.assignments(32_000)
    worker.kill()  # the model must come back with the state
    deployment.start_worker(*options)
    deployment.send(rows[max(sent, 32_000) :])

    live = deployment.assignments(len(rows))
    fields = "time", "cluster", "score", "incident"
    assert by_stream(live, fields) == by_stream(detect(write_lines(tmp_path / "f.jsonl", rows), *options)[0], fields)
    for stream, results in by_stream(live, ("model", "label", "novel")).items():
        versions = [model or 0 for model, *_ in results]
        assert (versions[0], versions[-1], versions) == (0, 1, sorted(versions))
        assert np.mean([label == stream[:2] and not novel for model, label, novel in results if model]) > 0.9
    assert {"we", "db"} <= set(deployment.run("models", "show").stdout.split())


def large_model():
    rng = np.random.default_rng(0)
    fields = [Field(False, f"m{n}") for n in range(400)]
    model = train(Table(fields, rng.normal(size=(1500, 400))), tau1=0.3, tau2=0.002)
    assert len(model.to_bytes()) > 1 << 20
    return model


def test_models_are_published_listed_and_rolled_back(deployment, tmp_path):
    small, large = tmp_path / "small", tmp_path / "large"
    small.write_bytes(model_bytes())
    large.write_bytes(large_model().to_bytes())
    deployment.create()
    deployment.start_worker()
    rows = iter(fleet(hosts=1))

    def version_in_use():
        count = len(deployment.messages("assignments"))
        deployment.send([next(rows)])
        return deployment.assignments(count + 1)[-1].get("model")

    assert version_in_use() is None
    deployment.run("models", "publish", small, "--family", deployment.input)
    assert "no model before version 1" in deployment.run("models", "rollback", status=1).stderr
    deployment.run("models", "publish", large)
    assert version_in_use() == 2
    deployment.run("models", "rollback")
    assert version_in_use() == 1
    assert ["in use" in line for line in deployment.run("models", "list").stdout.splitlines()] == [True, False]


def test_a_rebuild_that_dies_or_races_leaves_a_whole_model_in_use(deployment):
    deployment.create()
    deployment.start_worker("--key", "host")
    deployment.send(fleet(steps=600))
    deployment.assignments(2400)

    async def die_in_mid_switch_and_be_overtaken():
        async with connect(deployment.connection) as client:
            topics = await find_topics(client, deployment.connection)
        half = model_parts(deployment.input, 99, b"x" * 900_000)[0]
        with pytest.raises(Overtaken):
            async with changing_models(deployment.connection, topics) as (_, writer), writer.transaction():
                await writer.send(Parcel(tp, [None], [stored.encode(half)]) for tp in topics.all_partitions("features"))
                async with changing_models(deployment.connection, topics) as (shelf, later):
                    await shelf.publish(later, deployment.input, Model.from_bytes(model_bytes()), "test")

    asyncio.run(die_in_mid_switch_and_be_overtaken())
    racers = [subprocess.Popen([*COMMAND, "rebuild", "--seed", seed, *deployment.options]) for seed in "12"]
    assert [racer.wait() for racer in racers] == [0, 0]

    [in_use] = [line.split()[2] for line in deployment.run("models", "list").stdout.splitlines() if "in use" in line]
    deployment.send(fleet(steps=5, start=START + 600 * 60))
    last = [json.loads(message.value()) for message in deployment.wait_for("assignments", 2420)[2400:]]
    assert {assignment["model"] for assignment in last} == {int(in_use)}


def test_a_model_is_published_for_the_only_measurement(deployment, tmp_path):
    (tmp_path / "model").write_bytes(model_bytes())
    deployment.create()
    deployment.start_worker()
    metric = {"name": "disk", "tags": {"host": "a"}}
    deployment.send(metric | {"timestamp": int(row["time"]), "fields": {"m0": row["m0"]}} for row in fleet(hosts=1))
    deployment.wait_for("history", 1)
    assert "disk: version 1 is in use" in deployment.run("models", "publish", tmp_path / "model").stderr

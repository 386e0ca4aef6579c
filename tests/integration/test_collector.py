import os
import subprocess
from collections import Counter, defaultdict

import numpy as np
import pytest
import yaml

from driftline.records.batch import Origin
from driftline.records.messages import Decoder, Messages
from driftline.scoring.derived import derive
from driftline.settings import Reading
from tests.support.commands import until
from tests.support.features import rows_of
from tests.support.recipes import ROOT, recipe, start_worker

SCRAPES = 100
HOSTS = {"otlp_proto": "sends-protobuf", "otlp_json": "sends-json"}

pytestmark = pytest.mark.timeout(1200)  # the first run builds the Collector


@pytest.fixture
def collectors(deployment, tmp_path):
    """One for each encoding, by the recipe, but scraping more often."""
    program = subprocess.check_output([ROOT / ".ci/install-collector"], text=True).strip()
    deployment.input = f"{deployment.name}.input"  # so that it can be read like the deployment's own topics
    deployment.create()
    running = []
    for encoding, host in HOSTS.items():
        config = yaml.safe_load(recipe(deployment, "receivers:"))
        config["receivers"]["host_metrics"]["collection_interval"] = "50ms"
        config["exporters"]["kafka"]["metrics"]["encoding"] = encoding
        path = tmp_path / f"{encoding}.yaml"
        path.write_text(yaml.safe_dump(config))
        running.append(subprocess.Popen([program, "--config", path], env=os.environ | {"HOST_NAME": host}))
    yield running
    for collector in running:
        collector.kill()
        collector.wait()


def test_collectors_feed_a_worker_in_protobuf_and_in_json(deployment, collectors):
    def has_scraped_enough():
        assert all(collector.poll() is None for collector in collectors)
        counts = Counter(m.key() for m in deployment.messages("input") if b"load_average" in m.value())
        return len(counts) == len(HOSTS) and min(counts.values()) >= SCRAPES

    worker = start_worker(deployment, "--format otlp")
    until(has_scraped_enough)
    for collector in collectors:
        collector.terminate()
        assert collector.wait(30) == 0
    messages = list(deployment.messages("input"))
    assert {message.value()[:1] for message in messages} == {b"\n", b"{"}  # protobuf's first tag, and JSON
    batch = decode(messages, deployment.input)

    def scored():
        return [row for row in deployment.assignments(batch.size) if row["offset"] <= messages[-1].offset()]

    until(lambda: len(scored()) >= batch.size)
    worker.stop()
    assert not deployment.messages("dead-letters")
    names = [batch.streams[stream].name for stream in batch.stream]
    assert sorted((row["stream"], row["time"]) for row in scored()) == sorted(zip(names, batch.time, strict=True))
    assert {row["stream"] for row in scored() if row["score"] is not None} == set(names)
    protobuf, json = ({name.replace(host, "") for name in names if host in name} for host in HOSTS.values())
    assert protobuf == json
    assert len(set(names)) == 2 * len(json)

    for host in HOSTS.values():
        seen = defaultdict(list)
        for name, row in zip(names, rows_of(next(derive([batch]))), strict=True):
            for feature, value in row.items() if host in name else ():
                seen[feature].append(value)
        assert {"system.memory.usage", "system.cpu.load_average.1m", "rate(system.network.io)"} <= seen.keys()
        assert "system.cpu.time" not in seen
        # A core spends one second a second in its eight states together.
        per_core = 8 * np.mean(seen["rate(system.cpu.time)"]) / seen["system.cpu.logical.count"][0]
        assert per_core == pytest.approx(1, abs=0.5)


def decode(messages, topic):
    columns = [(m.offset(), m.key(), m.value(), m.timestamp()[1]) for m in messages]
    fetched = Messages(Origin(topic), *map(list, zip(*columns, strict=True)))
    batch, rejects = Decoder(Reading(format="otlp")).decode(fetched)
    assert not rejects
    return batch

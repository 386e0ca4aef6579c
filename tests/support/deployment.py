"""Workers on a real broker, watched through librdkafka, which shares no code with them."""

import json
import subprocess
import uuid
from collections import defaultdict
from contextlib import closing
from http.client import HTTPConnection

from confluent_kafka import (
    OFFSET_BEGINNING,
    Consumer,
    ConsumerGroupTopicPartitions,
    KafkaError,
    Producer,
    TopicPartition,
)
from confluent_kafka.admin import AdminClient, NewTopic

from driftline.settings import Connection
from tests.support.commands import COMMAND, driftline, until

ASSIGNMENT_FIELDS = ("time", "cluster", "score", "anomaly", "incident", "path", "label", "novel")


class Worker(subprocess.Popen):
    def __init__(self, command, folder):
        self._log = folder / f"worker-{uuid.uuid4().hex[:6]}.log"
        self.home = self._log.with_suffix("")  # an empty disk
        self.home.mkdir()
        with self._log.open("w") as log:
            super().__init__(command, stdout=log, stderr=log, cwd=self.home)

    @property
    def log(self):
        return self._log.read_text()

    def wait_for(self, text):
        until(lambda: text in self.log or self.poll() is not None)
        assert text in self.log
        return self

    def get(self, path):
        """(status, body) from the port that --health-port gave."""
        with closing(HTTPConnection("127.0.0.1", int(self.args[self.args.index("--health-port") + 1]))) as connection:
            try:
                connection.request("GET", path)
            except ConnectionRefusedError:
                return None, ""
            response = connection.getresponse()
            return response.status, response.read().decode()

    def stop(self):
        self.terminate()
        assert self.wait(timeout=15) == 0, self.log


class Deployment:
    def __init__(self, address, folder):
        self.name = f"d{uuid.uuid4().hex[:8]}"
        self.input = f"{self.name}-input"
        self.connection = Connection(address, self.name)
        self.options = ["--broker", address, "--name", self.name]
        self.client_config = {"bootstrap.servers": address, "log_level": 0}
        self.admin = AdminClient(self.client_config)
        self.workers = []
        self._folder, self._followed = folder, {}

    def create(self, topic=None, partitions=1, replicas=None, **config):
        placed = {"replica_assignment": replicas} if replicas else {}
        config = {name.replace("_", "."): value for name, value in config.items()}
        new = NewTopic(topic or self.input, partitions, config=config, **placed)
        self.admin.create_topics([new])[new.topic].result()
        until(lambda: self.partitions(new.topic))

    def partitions(self, topic):
        metadata = self.admin.list_topics(timeout=30).topics.get(topic)
        return list(metadata.partitions) if metadata else []

    def committed(self, topic):
        asked = ConsumerGroupTopicPartitions(self.name, [TopicPartition(topic, n) for n in self.partitions(topic)])
        answer = self.admin.list_consumer_group_offsets([asked])[self.name].result()
        return [max(tp.offset, 0) for tp in answer.topic_partitions]

    def start_worker(self, *options, command=COMMAND, partitions=3):
        arguments = ["worker", "--input", self.input, "--partitions", partitions, *self.options, *options]
        self.workers.append(Worker([*command, *map(str, arguments)], self._folder))
        return self.workers[-1]

    def run(self, *args, **expected):
        return driftline(*args, *self.options, **expected)

    def producer(self, **config):
        return Producer(self.client_config | {"enable.idempotence": True} | config)

    def send(self, rows, topic=None, key="host", **config):
        producer = self.producer(**config)
        for row in rows:
            producer.produce(topic or self.input, json.dumps(row), row.get(key))
            producer.poll(0)
        assert producer.flush(120) == 0

    def messages(self, role):
        """All that a read_committed consumer sees in one of the deployment's topics, so far."""
        topic = f"{self.name}.{role}"
        if topic not in self._followed:
            if not (partitions := self.partitions(topic)):
                return []
            config = {"group.id": "watcher", "enable.partition.eof": True, "fetch.wait.max.ms": 20}
            consumer = Consumer(self.client_config | config | {"enable.auto.commit": False})
            consumer.assign([TopicPartition(topic, number, OFFSET_BEGINNING) for number in partitions])
            self._followed[topic] = consumer, [], set(partitions)
        consumer, seen, unread = self._followed[topic]
        is_backlog = True  # the first call reads up to the end; later ones take what has come
        while is_backlog or unread:
            messages = consumer.consume(10_000, 0.2)
            is_backlog = len(messages) == 10_000
            for message in messages:
                if not message.error():
                    seen.append(message)
                elif message.error().code() == KafkaError._PARTITION_EOF:
                    unread.discard(message.partition())
        return seen

    def wait_for(self, role, count):
        def has_enough():
            for worker in self.workers:
                assert not worker.poll() or worker.returncode < 0, worker.log
            return len(self.messages(role)) >= count

        until(has_enough)
        return self.messages(role)

    def assignments(self, count):
        return [json.loads(message.value()) for message in self.wait_for("assignments", count)]

    def events(self, count=0):
        return [json.loads(message.value()) for message in self.wait_for("anomalies", count)]

    def assert_equals(self, detected):
        """Stops the workers, so that anything doubled has been written by the time it is compared."""
        assignments, events = detected
        self.wait_for("assignments", len(assignments))
        for worker in self.workers:
            if worker.poll() is None:
                worker.stop()
        self._followed.pop(f"{self.name}.assignments")[0].close()  # read again, up to the end
        live = by_stream(self.assignments(0), ASSIGNMENT_FIELDS)
        expected = by_stream(assignments, ASSIGNMENT_FIELDS)
        counts = [{name: len(rows) for name, rows in each.items()} for each in (live, expected)]
        assert counts[0] == counts[1], f"records were lost or doubled: {counts}"
        is_same = live == expected  # pytest would take minutes to describe the difference
        assert is_same, next(p for s in live for p in zip(live[s], expected[s], strict=True) if p[0] != p[1])
        assert comparable(self.events(len([e for e in events if e["kind"] != "silence"]))) == comparable(events)

    def close(self):
        for worker in self.workers:
            worker.kill()
            worker.wait()
            print(worker.log)
        for consumer, *_ in self._followed.values():
            consumer.close()


def by_stream(rows, fields):
    grouped = defaultdict(list)
    for row in rows:
        grouped[row["stream"]].append([row.get(field) for field in fields])
    return grouped


def comparable(events):
    """Without silence, which goes by another clock in a file, and without what points into Kafka."""
    kept = [{k: v for k, v in event.items() if k not in ("source", "model")} for event in events]
    return sorted((event for event in kept if event["kind"] != "silence"), key=lambda event: event["stream"])

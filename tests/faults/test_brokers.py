import time
from contextlib import ExitStack, closing

import pytest

from driftline.kafka.topics import SETTINGS
from driftline.trial.broker import Broker
from tests.faults import rigged
from tests.faults.load import KEY, Load
from tests.support.commands import detect, free_port
from tests.support.deployment import Deployment
from tests.support.telemetry import fleet, write_lines

OFTEN = rigged.command("checkpoint_often")


@pytest.fixture
def cluster():
    """Three brokers. The first is also the controller."""
    controller = f"127.0.0.1:{free_port()}"
    replicated = dict.fromkeys(
        ["default.replication.factor", "offsets.topic.replication.factor", "transaction.state.log.replication.factor"],
        "3",
    )
    with ExitStack() as running:
        brokers = []
        for node in 1, 2, 3:
            port = free_port()
            config = {
                "node.id": str(node),
                "process.roles": "broker,controller" if node == 1 else "broker",
                "listeners": f"PLAINTEXT://127.0.0.1:{port}" + f",CONTROLLER://{controller}" * (node == 1),
                "controller.quorum.voters": f"1@{controller}",
                "broker.session.timeout.ms": "6000",
            }
            brokers.append(running.enter_context(Broker(port, config=config | replicated)))
        yield brokers


def test_a_broker_restart_costs_a_few_lines_of_log_and_nothing_else(tmp_path):
    with Broker() as broker, closing(Deployment(broker.address, tmp_path)) as deployment:
        deployment.create(partitions=2)
        with Load(deployment, tmp_path) as load:
            worker = deployment.start_worker(*KEY, command=OFTEN)
            load.wait_until_scored()
            broker.kill()
            time.sleep(12)
            broker.start()
            load.wait_until_scored()
        assert "does not answer" in worker.log
        assert len(worker.log.splitlines()) < 20

        worker = deployment.start_worker(*KEY).wait_for("scoring")
        broker.kill()
        worker.stop()


def test_the_loss_of_a_leader_and_a_minute_with_none(cluster, tmp_path):
    with closing(Deployment(cluster[0].address, tmp_path)) as deployment:
        deployment.create(partitions=3)
        deployment.create(f"{deployment.name}.features", 3, [[1, 2], [2, 1], [2, 3]], **SETTINGS["features"])
        with Load(deployment, tmp_path, per_second=40, seconds=300, hosts=6) as load:
            worker = deployment.start_worker(*KEY, command=OFTEN)
            load.wait_until_scored()
            state = deployment.admin.list_topics().topics[f"{deployment.name}.state"]
            assert len(state.partitions[0].replicas) == 3

            cluster[1].kill()
            time.sleep(2)
            load.wait_until_scored()
            cluster[2].kill()  # the last replica of the third partition
            time.sleep(60)
            cluster[2].start()
            load.wait_until_scored()
        assert len(worker.log.splitlines()) < 40


@pytest.mark.parametrize("fault", ["fail_sends", "start_near_the_last_sequence_number"])
def test_trouble_in_the_producer(deployment, tmp_path, fault):
    deployment.create(partitions=2)
    with Load(deployment, tmp_path) as load:
        worker = deployment.start_worker(*KEY, command=rigged.command("checkpoint_often", fault))
        for _ in range(6):
            load.wait_until_scored()
    assert ("starts again" in worker.log) == (fault == "fail_sends")


def test_failed_sends_in_a_backlog_lose_nothing_though_the_next_round_is_under_way(deployment, tmp_path):
    deployment.create(partitions=2)
    rows = fleet(hosts=12, steps=600)
    deployment.send(rows, **{"batch.num.messages": 50})
    worker = deployment.start_worker(*KEY, command=rigged.command("read_a_backlog_slowly", "fail_sends"))
    deployment.assert_equals(detect(write_lines(tmp_path / "sent.jsonl", rows), *KEY))
    assert "intake starts again" in worker.log

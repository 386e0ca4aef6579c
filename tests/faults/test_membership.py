import signal

from tests.faults import rigged
from tests.faults.load import KEY, Load
from tests.support.commands import free_port, until
from tests.support.telemetry import fleet

OFTEN = rigged.command("checkpoint_often")


def test_workers_join_and_leave_under_load_and_during_restores(deployment, tmp_path):
    deployment.create(partitions=2)
    with Load(deployment, tmp_path) as load:
        # Together, so that the group changes before any offset is committed, and more than there are partitions.
        workers = [deployment.start_worker(*KEY, command=OFTEN, partitions=2) for _ in range(3)]
        for worker in workers:
            worker.wait_for("reading")
        load.wait_until_scored()
        slow = deployment.start_worker(*KEY, command=rigged.command("restore_slowly"), partitions=2).wait_for("reading")
        workers[0].stop()
        workers[1].stop()
        slow.wait_for("scoring 1 of 2")
        workers[2].stop()
        load.wait_until_scored()
    assert not any("error" in worker.log for worker in deployment.workers)


def test_a_frozen_worker_is_replaced_and_does_no_harm_when_it_wakes(deployment, tmp_path):
    deployment.create(partitions=2)
    with Load(deployment, tmp_path) as load:
        frozen = deployment.start_worker(*KEY, command=OFTEN)
        load.wait_until_scored()
        frozen.send_signal(signal.SIGSTOP)
        other = deployment.start_worker(*KEY, command=OFTEN).wait_for("scoring 3 of 3")
        load.wait_until_scored()
        frozen.send_signal(signal.SIGCONT)
        until(lambda: other.log.count("scoring") > 1)
        load.wait_until_scored()


def test_an_idle_worker_is_healthy_and_one_that_hangs_is_not(deployment):
    deployment.create()
    worker = deployment.start_worker("--health-port", free_port(), command=rigged.command("hang_on_incident"))
    until(lambda: worker.get("/readyz")[0] == 200)
    until(lambda: len(deployment.messages("features")) >= 3 * 6)  # ticks: idle for longer than a stall takes
    assert worker.get("/healthz")[0] == 200

    deployment.send(fleet(hosts=1))
    until(lambda: worker.get("/healthz")[0] == 503)
    assert worker.poll() is None
    assert "driftline_messages_total 400.0" in worker.get("/metrics")[1]

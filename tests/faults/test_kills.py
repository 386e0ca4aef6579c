import signal

from tests.faults import rigged
from tests.faults.load import KEY, Load
from tests.support.commands import detect
from tests.support.telemetry import fleet, write_lines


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


def test_deaths_in_a_commit_and_in_recovery(deployment, tmp_path):
    deployment.create(partitions=2)
    with Load(deployment, tmp_path):
        for fault in "die_after_commit", "die_before_commit", "die_in_recovery":
            worker = deployment.start_worker(*KEY, command=rigged.command("checkpoint_often", fault))
            assert worker.wait(120) == -signal.SIGKILL
        deployment.start_worker(*KEY)


def test_a_bug_in_scoring_ends_the_worker_and_skips_no_record(deployment, tmp_path):
    deployment.create()
    with Load(deployment, tmp_path):
        assert deployment.start_worker(*KEY, command=rigged.command("crash_in_scoring")).wait(120) == 1
        assert "ZeroDivisionError" in deployment.workers.pop().log
        deployment.start_worker(*KEY)

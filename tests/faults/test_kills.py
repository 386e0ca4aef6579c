import signal

from tests.faults import rigged
from tests.faults.load import KEY, Load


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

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

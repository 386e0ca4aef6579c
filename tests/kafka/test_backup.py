from contextlib import closing

from tests.faults import rigged
from tests.faults.load import KEY
from tests.scoring.test_fleet import model_bytes
from tests.support.commands import detect, driftline, until
from tests.support.deployment import Deployment
from tests.support.telemetry import fleet, write_lines

ROWS = fleet(hosts=6, steps=900)
HALF = 6 * 308  # every stream is inside an incident


def after(detected, count):
    assignments, events = detected
    return assignments[count:], [event for event in events if event["time"] >= assignments[count]["time"]]


def test_half_a_file_offline_and_the_rest_through_kafka_equals_one_run(deployment, tmp_path):
    state, model = tmp_path / "state", tmp_path / "model"
    model.write_bytes(model_bytes())
    options = *KEY, "--model", model
    driftline("detect", write_lines(tmp_path / "half.jsonl", ROWS[:HALF]), *options, "--save-state", state)
    assert "--input" in deployment.run("state", "import", state, status=1).stderr

    deployment.run("state", "import", state, "--input", deployment.input, "--partitions", 3)
    deployment.create(partitions=2)
    deployment.send(ROWS[HALF:])
    worker = deployment.start_worker(*KEY)
    deployment.assert_equals(after(detect(write_lines(tmp_path / "whole.jsonl", ROWS), *options), HALF))
    assert " was " not in worker.log
    assert "already has state" in deployment.run("state", "import", state, "--input", "x", status=1).stderr


def test_a_running_deployment_moves_to_another_partition_count(broker, deployment, tmp_path):
    state = tmp_path / "state"
    deployment.create(partitions=2)
    deployment.send(ROWS[:1000])
    deployment.start_worker(*KEY, command=rigged.command("checkpoint_often"))
    until(lambda: b'["head"]' in {message.key() for message in deployment.messages("state")})
    deployment.send(ROWS[1000:HALF])
    until(lambda: sum(deployment.committed(deployment.input)) == HALF)
    assert "6 streams" in deployment.run("state", "export", state).stderr

    with closing(Deployment(broker.address, tmp_path)) as wider:
        wider.input = deployment.input
        wider.run("state", "import", state, "--partitions", 5)
        wider.send(ROWS[HALF:])
        wider.start_worker(*KEY, partitions=5)
        wider.assert_equals(after(detect(write_lines(tmp_path / "whole.jsonl", ROWS), *KEY), HALF))


def test_a_cut_off_state_file_is_refused_and_imports_nothing(deployment, tmp_path):
    state = tmp_path / "state"
    driftline("detect", write_lines(tmp_path / "rows.jsonl", fleet(hosts=200, steps=50)), *KEY, "--save-state", state)
    state.write_bytes(state.read_bytes()[:-100])
    assert "not a whole state file" in deployment.run("state", "import", state, "--input", "x", status=1).stderr
    assert not deployment.messages("state")

import json
import shlex
import subprocess

import numpy as np
import pytest

from tests.support.commands import detect
from tests.support.deployment import comparable
from tests.support.recipes import recipe, start_worker
from tests.support.telemetry import START, parse_lines, write_lines


def readings():
    """Three hosts. One restarts, and another is flooded with requests for ten minutes."""
    rng = np.random.default_rng(0)
    requests = rng.poisson(600, (700, 3))
    requests[600:610, 2] *= 5
    totals = requests.cumsum(axis=0)
    totals[400:, 1] -= totals[399, 1]
    return [
        {"time": START + 60 * step, "host": f"web-{host}", "load": round(rng.normal(1, 0.1), 3), "requests": total}
        for step, row in enumerate(totals.tolist())
        for host, total in enumerate(row)
    ]


@pytest.mark.parametrize("is_keyed", [False, True], ids=["plain", "keyed"])
def test_kcat_feeds_a_worker_and_reads_its_incidents(deployment, tmp_path, is_keyed):
    def run(command):
        return subprocess.run(shlex.split(command), cwd=tmp_path, check=True, stdout=subprocess.PIPE, timeout=60).stdout

    rows, send = readings(), recipe(deployment, "kcat -P")
    assert rows[0].keys() == json.loads(recipe(deployment, '"requests"')).keys()
    path = write_lines(tmp_path / "readings.jsonl", rows)
    detected = detect(path, "--key", "host")
    if is_keyed:
        path.write_text("".join(f"{row['host']}\t{json.dumps(row)}\n" for row in rows))
        send = send.replace("-p 0", r"-K '\t'")
    deployment.create(partitions=3)
    run(send)
    start_worker(deployment, "--key host")
    deployment.assert_equals(detected)

    events = parse_lines(run(recipe(deployment, "kcat -C")))
    assert comparable(events) == comparable(detected[1])
    (opened,) = (event for event in events if event["state"] == "opened")
    assert (opened["stream"], opened["features"][0]["name"]) == ("web-2", "rate(requests)")

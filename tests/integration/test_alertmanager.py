"""From records in Kafka to a notification from a real Alertmanager (Debian: prometheus-alertmanager)."""

import json
import shutil
import subprocess
import time
from urllib.request import urlopen

import pytest

from tests.notify.helpers import Hook, start_notify
from tests.support.commands import free_port, until
from tests.support.telemetry import fleet

TEAM = 'db "{{ .Labels }}" <b>ü'


class Alertmanager:
    """Routes pages for `TEAM` to a webhook, and drops the rest."""

    def __init__(self, folder, pager_url):
        self._address, self._folder = f"127.0.0.1:{free_port()}", folder
        self.url = f"http://{self._address}"
        route = {"receiver": "pager", "match": {"severity": "page", "owner_team": TEAM}}
        config = {
            "route": {"receiver": "nobody", "group_wait": "1s", "group_interval": "1s", "routes": [route]},
            "receivers": [{"name": "nobody"}, {"name": "pager", "webhook_configs": [{"url": pager_url}]}],
        }
        (folder / "alertmanager.yml").write_text(json.dumps(config))

    def start(self):
        program = shutil.which("prometheus-alertmanager") or "alertmanager"
        options = [f"--web.listen-address={self._address}", "--cluster.listen-address=", "--storage.path=data"]
        self._process = subprocess.Popen([program, "--config.file=alertmanager.yml", *options], cwd=self._folder)
        until(lambda: self.firing() is not None)

    def kill(self):
        self._process.kill()
        self._process.wait()

    def firing(self):
        try:
            with urlopen(f"{self.url}/api/v2/alerts") as response:
                return json.load(response)
        except OSError:
            return None


@pytest.fixture
def pager():
    with Hook() as server:
        yield server


@pytest.fixture
def alertmanager(tmp_path, pager):
    server = Alertmanager(tmp_path, pager.url)
    server.start()
    yield server
    server.kill()


def test_an_incident_fires_survives_both_being_killed_and_is_resolved(deployment, alertmanager, pager, tmp_path):
    rows = fleet(hosts=1, steps=500, faults=False, start=time.time() - 500 * 60)
    rows = [row | {"owner.team": TEAM, "severity": "low"} for row in rows]
    for row in rows[400:410]:
        row["m0"] += 1000
    deployment.create()
    deployment.start_worker("--key", "host", "--tag", "owner.team", "--tag", "severity")
    options = "--alertmanager", alertmanager.url, "--web-url", "https://driftline.example/"
    notify = start_notify(deployment, tmp_path, *options)

    deployment.send(rows[:410])

    [alert] = until(alertmanager.firing)
    event = deployment.events(1)[-1]
    assert alert["labels"] == {
        "alertname": "DriftlineIncident",
        "severity": "page",
        "driftline": deployment.name,
        "incident": event["incident"],
        "kind": "outlier",
        "stream": "web-0",
        "host": "web-0",
        "owner_team": TEAM,
        "tag_severity": "low",
    }
    assert alert["annotations"]["summary"] == f"web-0: {event['summary']}"
    assert alert["generatorURL"] == f"https://driftline.example/#/incident/{event['incident']}"
    assert until(lambda: pager.bodies)[0]["status"] == "firing"

    notify.kill()
    alertmanager.kill()
    start_notify(deployment, tmp_path, *options).wait_for("cannot be reached")
    alertmanager.start()  # with no alerts, since it keeps them only in memory
    assert [each["fingerprint"] for each in until(alertmanager.firing)] == [alert["fingerprint"]]
    until(lambda: len(pager.bodies) == 2)

    deployment.send(rows[410:])

    until(lambda: pager.bodies[-1]["status"] == "resolved")
    assert alertmanager.firing() == []

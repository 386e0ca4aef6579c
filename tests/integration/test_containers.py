"""Each container's own command, environment and probes, as a plain process that is not root.

Only addresses and names are replaced, by those of the test's own servers.
"""

import json
import os
import re
import tempfile
from pathlib import Path
from urllib.request import urlopen

import pytest

from tests.notify.helpers import Hook
from tests.support.commands import free_port, until
from tests.support.image import Image
from tests.support.manifests import composed, kustomized, pod_templates
from tests.support.telemetry import fleet, write_lines
from tests.web.support import TOKEN, Site

pytestmark = pytest.mark.timeout(900)  # the image's kernels are compiled anew


@pytest.fixture(scope="module")
def image():
    with tempfile.TemporaryDirectory() as folder:  # other users cannot enter pytest's own
        yield Image(Path(folder))


@pytest.fixture
def start(image, deployment):
    def start(args, environment, entrypoint=None):
        """Its `ports` lead from the container's own to those that stand in for them."""
        ports = {value: str(free_port()) for name, value in environment.items() if name.endswith("_PORT")}
        environment = {name: ports.get(value, value) for name, value in environment.items()}
        assert "DRIFTLINE_BROKER" in environment
        environment |= {"DRIFTLINE_BROKER": deployment.connection.broker, "DRIFTLINE_NAME": deployment.name}
        if "DRIFTLINE_INPUT" in environment:
            environment["DRIFTLINE_INPUT"] = deployment.input
        container = image.run(args, environment, entrypoint)
        container.ports = ports
        deployment.workers.append(container)
        return container

    deployment.create()
    return start


def wait_until(container, condition):
    until(lambda: container.poll() is not None or condition())
    assert container.poll() is None, container.log


def get(port, path):
    """The body, or None unless it succeeds."""
    try:
        with urlopen(f"http://127.0.0.1:{port}{path}", timeout=5) as response:
            return response.read().decode()
    except OSError:
        return None


def assert_all_stop_cleanly_and_none_compiled(containers, image):
    def kernels(folder):
        return {path.relative_to(folder) for path in folder.rglob("*.nbc")}

    for container in reversed(containers):
        container.terminate()
        assert container.wait(timeout=30) == 0, container.log
        assert kernels(container.tmp / "kernels") - kernels(image.home / "kernels") == set()
        assert "compiling" not in container.log


def test_flows_are_scored_without_compiling(image):
    flow = {"ts": 1.7e9, "uid": "C1", "id.orig_h": "a", "id.resp_h": "b", "id.resp_p": 22, "conn_state": "S0"}
    rows = [flow | {"ts": 1.7e9 + step, "orig_bytes": step % 9} for step in range(300)]

    file = write_lines(image.home.parent / "conn.log", rows)

    container = image.run(["detect", str(file), "--format", "zeek"], {})

    assert container.wait() == 0, container.log
    assert "compiling" not in container.log and container.log.count('"score"') == len(rows)


def test_the_pods_pass_their_probes_and_work_together(image, start, deployment):
    objects = kustomized()

    def start_pod(name):
        [spec] = pod_templates(objects)[name]["spec"]["containers"]
        assert spec["envFrom"][0]["configMapRef"]["name"] == objects["ConfigMap/driftline"]["metadata"]["name"]
        own = {each["name"]: each.get("value", TOKEN) for each in spec.get("env", ())}
        receiver = {"DRIFTLINE_ALERTMANAGER": alertmanager.url}
        container = start(spec["args"], objects["ConfigMap/driftline"]["data"] | own | receiver)
        for kind in ("startup", "liveness", "readiness") if "ports" in spec else ():
            probe = spec[f"{kind}Probe"]["httpGet"]
            [port] = [each["containerPort"] for each in spec["ports"] if each["name"] == probe["port"]]
            container.port = container.ports[str(port)]
            wait_until(container, lambda path=probe["path"]: get(container.port, path))
        return container

    with Hook() as alertmanager:
        worker, web, notify = map(start_pod, ("worker", "web", "notify"))
        assert Path(f"/proc/{worker.pid}").stat().st_uid == (os.getuid() or 10001)
        rows = fleet(hosts=3, steps=1315)  # an incident is open at 815, and at the end
        deployment.send(rows[: 3 * 815])
        deployment.assignments(3 * 815)
        until(lambda: alertmanager.bodies)

        rebuild = start_pod("rebuild")
        assert rebuild.wait() == 0 and "version 1 is in use" in rebuild.log
        until(lambda: "driftline_model_age_seconds{" in get(worker.port, "/metrics"))
        deployment.send(rows[3 * 815 :])
        assert "path" in deployment.assignments(len(rows))[-1]

        site, token = Site(f"http://127.0.0.1:{web.port}", web), {"Authorization": f"Bearer {TOKEN}"}
        feedback = {"incident": deployment.events(1)[0]["incident"], "real": False}
        for path, body in ("feedback", feedback), ("stream", {"stream": "web-0"}), ("fleet", None):
            assert site.request(f"/api/{path}", body).status == 401
            assert site.request(f"/api/{path}", body, token).status == 200

        successor = start_pod("worker")  # as in a rolling update: it restores what it takes over
        wait_until(successor, lambda: "scoring" in successor.log and get(successor.port, "/readyz"))
        assert_all_stop_cleanly_and_none_compiled(deployment.workers, image)

    for container in worker, web, notify, rebuild:
        assert all(json.loads(line)["level"] != "error" for line in container.log.splitlines())
        assert TOKEN not in container.log


def test_composes_services_become_healthy_and_score_what_telegraf_sends(image, start, deployment):
    def start_service(name, **variables):
        service = composed(**variables)[name]
        command = [word.replace("$$", "$") for word in service["command"]]
        container = start(command, service["environment"], service.get("entrypoint"))
        if "healthcheck" in service:
            _, *check = service["healthcheck"]["test"]
            check = [re.sub(r"(?<=:)\d+", lambda port: container.ports[port[0]], word) for word in check]
            wait_until(container, lambda: container.execute(check).returncode == 0)
        return container

    def status(web, token):
        site = Site(f"http://127.0.0.1:{web.environment['DRIFTLINE_PORT']}", web)
        return site.request("/api/status", headers={"Authorization": f"Bearer {token}"}).status

    start_service("worker")
    rows = [
        {
            "fields": {"used_percent": row["m0"], "total": 2**34, "context_switches": 1000 * step + step % 7},
            "name": "mem",
            "tags": {"host": "compose"},
            "timestamp": int(row["time"]),
        }
        for step, row in enumerate(fleet(hosts=1, steps=1000, interval=10.0))
    ]
    deployment.send(rows)
    assert "compose" in deployment.assignments(len(rows))[-1]["stream"]
    rebuild = start_service("rebuild")
    wait_until(rebuild, lambda: "is in use" in rebuild.log)

    web, chosen = start_service("web"), start_service("web", DRIFTLINE_TOKEN=TOKEN)
    made = web.execute(["cat", web.tmp / "token"]).stdout.strip()
    assert [status(web, made), status(web, TOKEN), status(chosen, TOKEN)] == [200, 401, 200]
    assert made not in web.log
    assert_all_stop_cleanly_and_none_compiled(deployment.workers, image)

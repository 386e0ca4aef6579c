"""The server against a real broker and worker, without a browser."""

import time

from tests.scoring.test_fleet import shifted
from tests.support.commands import until
from tests.support.telemetry import START, fleet
from tests.web.support import serving


def test_it_waits_for_a_worker_and_then_shows_incidents_with_their_views(deployment):
    rows = fleet(hosts=3, steps=450)
    with serving(deployment) as site:
        assert (site.api("status")["status"], site.request("/healthz").status) == ("waiting", 200)
        deployment.create()
        deployment.start_worker("--key", "host")
        deployment.send(rows[: 3 * 308])
        assert {row["stream"] for row in site.rows(3, state="open")} == {"web-0", "web-1", "web-2"}
        deployment.send([{"not": "an event"}], f"{deployment.name}.anomalies")
        deployment.send(rows[3 * 308 :])
        site.rows(3, state="closed")

    with serving(deployment) as site:  # a new process finds it all in Kafka
        site.rows(3, state="closed")
        (row,) = site.rows(1, search="host=web-1 m0")
        incident = site.api("incident", id=row["incident"])
        opening, closing = incident["views"]
        values = dict(zip(opening["time"], opening["features"][0]["value"], strict=True))
        assert values[row["opened_at"]] == incident["event"]["features"][0]["value"] > 40
        assert row["closed_at"] in closing["time"]
        assert {other["stream"] for other in incident["together"]["rows"]} == {"web-0", "web-2"}

        deployment.assignments(len(rows))
        stream = site.api("stream", {"stream": "web-2"})
        assert (stream["family"], stream["features"][1]["value"][-1]) == (deployment.input, rows[-1]["m1"])
        assert stream["clusters"]
        assert site.request("/api/stream", {"stream": "web-9"}).status == 404


def test_a_mute_keeps_a_stream_from_opening_incidents(deployment):
    deployment.create()
    deployment.start_worker("--key", "host")
    rows = fleet(hosts=2, steps=330, start=time.time() - 200 * 60)
    deployment.send(rows[:200])
    deployment.assignments(200)
    with serving(deployment) as site:
        site.api("mute", {"tags": {"stream": "web-0"}, "seconds": 86400})
        deployment.send(rows[200:])
        assert {each["stream"] for each in deployment.assignments(len(rows)) if each["incident"]} == {"web-1"}


def test_a_name_reaches_assignments_and_survives_a_rebuild(deployment):
    def send(start):
        rows = fleet(hosts=2, steps=600, faults=False, start=start, seed=int(start))
        rows += shifted(fleet(hosts=2, steps=600, faults=False, start=start, prefix="db", seed=int(start) + 1), m2=30)
        count = len(deployment.messages("assignments"))
        deployment.send(rows)
        return [each for each in deployment.assignments(count + len(rows))[count:] if each["stream"] == "db-0"]

    deployment.create()
    deployment.start_worker("--key", "host")
    send(START)
    with serving(deployment) as site:
        until(lambda: site.api("status")["status"] == "live")
        assert site.api("fleet") == []
        deployment.run("rebuild")
        node = send(START + 36_000)[-1]["path"][0]
        assert site.api("name", {"family": deployment.input, "node": node, "name": " databases "}) == {"version": 2}
        assert {each["label"] for each in send(START + 72_000) if each["path"][0] == node} == {"databases"}
        assert "version 3 is in use" in deployment.run("rebuild").stderr
        (model,) = until(lambda: [each for each in site.api("fleet") if each["version"] == 3])
        assert next(each["label"] for each in model["nodes"] if each["path"][-1] == node) == "databases"
        assert "no node 999" in site.request("/api/name", {"family": deployment.input, "node": 999, "name": "x"}).text
        assert site.api("fleet")[0]["version"] == 3

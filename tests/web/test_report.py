import json
import re

from driftline.scoring.events import Report
from driftline.scoring.output import Output
from driftline.scoring.state import State
from driftline.settings import Detection
from driftline.web import report as report_module
from driftline.web.report import MOST_INCIDENTS, FileReport
from tests.scoring.test_views import Viewed
from tests.support.commands import detect
from tests.support.telemetry import fleet, write_lines
from tests.web.support import closed, opened


def data_in(path):
    return json.loads(re.search(r'id="report">(.*?)</script>', path.read_text("utf-8"))[1])


def test_a_report_holds_each_incident_and_stream_and_links_to_nothing(tmp_path):
    path, page = write_lines(tmp_path / "hosts.jsonl", fleet(prefix="</script><!--")), tmp_path / "out.html"
    assignments, events = detect(path, "--key", "host", "--report", page)
    assert (assignments, events) == detect(path, "--key", "host")
    data = data_in(page)
    ids = {event["incident"] for event in events}
    assert data["totals"] == {"records": 1600, "streams": 4, "incidents": len(ids)} and len(ids) >= 4
    assert {each["row"]["incident"] for each in data["incidents"] if each["views"]} == ids
    assert {each["stream"] for each in data["streams"]} == {f"</script><!---{n}" for n in range(4)}
    assert not re.search(r'<[^>]+(src|href)="(?!#|data:)', page.read_text("utf-8"))


def test_only_the_strongest_incidents_are_kept(tmp_path):
    report, total = FileReport(), 10 * MOST_INCIDENTS
    report.add(Output(reports=[Report(opened("slow", score=0.0), "input")]))
    for n in range(1, total):
        report.add(Output(reports=[Report(opened(str(n), score=float(n * 7 % total)), "input")]))
        assert len(report._incidents) <= 2 * MOST_INCIDENTS
    report.add(Output(reports=[Report(closed("slow", peak_score=float(total)), "input")]))
    report.write(tmp_path / "out.html", State(Detection()))
    data = data_in(tmp_path / "out.html")
    assert data["totals"]["incidents"] == total
    assert [each["row"]["score"] for each in data["incidents"]] == list(range(total, total - MOST_INCIDENTS, -1))


def test_streams_are_left_out_once_they_fill_their_room(tmp_path, monkeypatch):
    monkeypatch.setattr(report_module, "STREAM_BYTES", 10_000)
    FileReport().write(tmp_path / "out.html", Viewed().send(fleet(hosts=50, steps=40)).state)
    data = data_in(tmp_path / "out.html")
    assert 0 < len(data["streams"]) < 10 and data["totals"]["streams"] == 50

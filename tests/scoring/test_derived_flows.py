"""What each source did in the last minute, and the incidents for scans and floods."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from driftline.records.roles import Role, mark
from driftline.scoring.checkpoint import Checkpoints
from driftline.scoring.derived.core import Alone
from driftline.scoring.entries import Feedback, Mute
from driftline.scoring.scorer import Scorer
from driftline.scoring.state import State
from driftline.settings import Detection
from tests.support.commands import detect
from tests.support.features import batch_of, features
from tests.support.telemetry import START

TO, PORT, FAILED = mark("to", Role.DESTINATION), mark("port", Role.PORT), mark("failed", Role.FAILED)
BYTES = mark("bytes", Role.GAUGE)
DAY = 86400.0


def flow(seconds, to="server", port=443, failed=0, size=0, host="a"):
    return {"time": START + seconds, "host": host, TO: to, PORT: port, FAILED: failed, BYTES: size}


def browsing(size, host="a", start=0.0):
    rng = np.random.default_rng(0)
    times = start + rng.exponential(5, size).cumsum()
    return [flow(t, f"site-{rng.integers(20)}", 443, 0, int(rng.lognormal(7, 1)), host) for t in times]


def port_scan(at, size=200):
    return [flow(at + i / 10, port=1 + i, failed=1) for i in range(size)]


def sweep(at, size=200):
    return [flow(at + i / 10, to=f"10.0.{i // 256}.{i % 256}", failed=1) for i in range(size)]


def flood(at, size=1000):
    return [flow(at + i / 100) for i in range(size)]


def surges(rows, state=None):
    reports = Scorer(state or State(Detection())).score_rows(batch_of(rows)).reports
    return [report.event for report in reports if report.event.kind == "surge"]


def recent(rows):
    """Each flow's counts and totals, with the logarithms undone."""
    return [
        {name.split(".")[1].rstrip(")"): 10**value if "log10" in name else value for name, value in row.items()}
        for row in features(rows)
    ]


def counts(rows):
    return [{name: value for name, value in row.items() if name != "bytes"} for row in recent(rows)]


def test_a_flow_gains_its_sources_last_minute_and_loses_what_only_identifies():
    rows = [flow(1), flow(2, host="b"), flow(3, port=80, failed=1), flow(4, "other"), flow(5, "third", size=9)]
    assert features(rows)[-1] == pytest.approx(
        {
            "log10(recent.bytes)": 1,
            "log10(recent.connections)": np.log10(4),
            "log10(recent.destinations)": np.log10(3),
            "log10(recent.ports)": np.log10(2),
            "recent.failed_share": 0.25,
        }
    )


def test_amounts_add_up_and_fade_in_ten_minutes_and_a_late_one_counts_in_full():
    seen = recent([flow(0, size=100), flow(0, size=900), flow(600, size=5), flow(-9000, size=70)])
    assert [row["bytes"] - 1 for row in seen] == pytest.approx([100, 1000, 1000 / np.e + 5, 1000 / np.e + 75])


def test_a_gauge_in_a_record_that_is_no_flow_stays_as_it_is():
    assert features([flow(0), {"time": START, "host": "b", BYTES: 7}])[1] == {"bytes": 7}


def test_what_a_format_does_not_tell_is_missing():
    assert recent([{"time": START, TO: 7}]) == [{"connections": 1, "destinations": 1}]


def test_steady_traffic_gives_steady_counts_across_minutes():
    seen = recent([flow(i / 2, to=str(i)) for i in range(1200)])[120:]
    np.testing.assert_allclose([row["connections"] for row in seen], 121)
    np.testing.assert_allclose([row["destinations"] for row in seen], 121, rtol=0.15)


@pytest.mark.parametrize("distinct", [1, 10, 100, 1000])
def test_distinct_ports_are_counted_within_a_tenth(distinct):
    seen = recent([flow(1, port=1 + i % distinct) for i in range(2000)])
    assert seen[-1]["ports"] == pytest.approx(distinct, rel=0.1)


def test_a_burst_is_forgotten_after_two_minutes():
    assert features([*port_scan(0), flow(121)])[-1] == features([flow(121)])[0]


def test_rows_that_are_hours_late_have_no_recent_traffic_and_change_nobody_elses():
    rows = browsing(300)
    late = [[flow(-3600.0 * hours - 61 * i, f"old-{i}", i) for hours in range(1, 8)] for i in range(300)]
    seen = counts([each for row, stragglers in zip(rows, late, strict=True) for each in (row, *stragglers)])
    assert seen[::8] == counts(rows)
    assert seen[1::8] == [{}] * 300


def test_a_flow_dated_2099_does_no_lasting_harm():
    rows = browsing(100)
    assert recent([*rows[:50], flow(2.3e9), *rows[50:]])[-40:] == recent(rows)[-40:]


def test_a_sources_state_does_not_grow_with_its_traffic():
    alone = Alone()
    alone.apply(batch_of(sweep(0, 20_000)))
    assert len(alone.derived.dump(0)) < 1200


@pytest.mark.parametrize(("role", "silences"), [(Role.DESTINATION, 0), (Role.PEER, 0), (Role.GAUGE, 2)])
def test_a_source_of_traffic_may_stop(role, silences):
    scorer = Scorer(State(Detection()))
    rows = [{"time": START + 60 * i, mark("to", role): 1} for i in (*range(200), *range(300, 400))]
    rows += [flow(9 * DAY + i, host="b") for i in range(9)]
    reports = scorer.score_rows(batch_of(rows)).reports + scorer.end_file().reports
    assert sum((report.event.kind, report.event.state) == ("silence", "opened") for report in reports) == silences


def test_a_peer_is_no_feature_and_makes_no_flow():
    assert features([{"time": START, mark("to", Role.PEER): "server", BYTES: 7}]) == [{"bytes": 7}]


@pytest.mark.parametrize("earlier", [0, 5, 2000], ids=["new", "has sent little", "well known"])
@pytest.mark.parametrize(
    ("attack", "feature"), [(port_scan, "recent.ports"), (sweep, "recent.destinations"), (flood, "recent.connections")]
)
def test_a_scan_or_a_flood_opens_one_incident_that_names_the_source(attack, feature, earlier):
    rows = [*browsing(earlier), *browsing(500, "b"), *attack(20_000), *browsing(200, start=20_100)]
    opened, closed = surges(rows)
    assert (opened.state, closed.state, closed.incident) == ("opened", "closed", opened.incident)
    assert (opened.stream, opened.features[0].name) == ("a", feature)
    assert opened.summary.startswith("a ")
    assert 0 < opened.time - START - 20_000 < 10


@pytest.mark.parametrize("attack", [port_scan, flood])
def test_an_attack_is_found_when_its_rows_come_late_and_among_others(attack):
    rows = zip(attack(50), browsing(1000, start=DAY), strict=False)
    assert surges([row for pair in rows for row in pair[::-1]])[0].time - START < 60


def test_a_scan_and_a_flood_in_a_zeek_log_name_their_sources(tmp_path):
    attacks = [row | {"host": "10.0.0.66"} for row in port_scan(900)] + [r | {"host": "10.0.0.2"} for r in flood(1800)]
    rows = sorted([*browsing(800, "10.0.0.1"), *browsing(9, "10.0.0.2"), *attacks], key=lambda row: row["time"])
    lines = ["#separator \\x09", "#path\tconn", "#fields\tts\tid.orig_h\tid.resp_h\tid.resp_p\tconn_state\tresp_bytes"]
    for row in rows:
        values = row["time"], row["host"], row[TO], row[PORT], "REJ" if row[FAILED] else "SF", row[BYTES]
        lines.append("\t".join(map(str, values)))
    path = tmp_path / "conn.log"
    path.write_text("\n".join(lines) + "\n")

    scan, flooding = (e for e in detect(path, "--format", "zeek")[1] if (e["kind"], e["state"]) == ("surge", "opened"))
    assert (scan["tags"]["id.orig_h"], flooding["tags"]["id.orig_h"]) == ("10.0.0.66", "10.0.0.2")
    assert scan["summary"] == "10.0.0.66 tried 25 ports within a minute, and 100% of its connections failed"
    assert "10.0.0.2 made 400 connections within a minute" in flooding["summary"]


@pytest.mark.parametrize("failed", [0, np.nan])
def test_many_destinations_are_no_scan_unless_they_are_known_to_fail(failed):
    assert not surges([row | {FAILED: failed} for row in sweep(0)])


def test_heavy_tailed_sizes_are_quiet_and_a_huge_transfer_stands_out():
    rows = [row | {BYTES: row[BYTES] ** 2 // 1000} for row in browsing(3000)]
    rows[2990][BYTES] = 10**10
    (results,) = Scorer(State(Detection())).score_rows(batch_of(rows)).assignments
    assert len(set(results.incident[:2990]) - {None}) <= 2
    assert results.score[2990] > np.nanquantile(results.score[:2990], 0.99)


def test_a_smaller_flood_counts_if_it_fails():
    assert not surges(flood(0, 200))
    assert surges([row | {FAILED: 1} for row in flood(0, 200)])


def test_a_nightly_flood_becomes_a_habit_and_a_far_larger_one_is_still_found():
    nights = [row for day in range(5) for row in (*flood(day * DAY, 500), flow(day * DAY + 7200))]
    events = surges([*nights, *flood(5 * DAY, 3000)])
    assert [(event.time - START) // DAY for event in events if event.state == "opened"] == [0, 1, 5]


def test_a_surge_that_is_called_expected_closes_and_does_not_return():
    state = State(Detection())
    (opened,) = surges(port_scan(0), state)
    output = Scorer(state).apply([Feedback(opened.incident, "f", "a", "surge", None, b"", False, None)])
    assert [report.event.reason for report in output.reports] == ["expected"]
    assert not surges(port_scan(20), state)


def test_a_muted_source_has_no_surge():
    state = State(Detection())
    Scorer(state).apply([Mute({}, START - 1, START + 100)])
    assert not surges(port_scan(0), state)


@settings(max_examples=20)
@given(st.integers(1, 999))
def test_surges_are_the_same_after_a_restore_at_any_record(cut):
    rows = [*browsing(100), *port_scan(600), *browsing(100, start=900), *flood(9000, 500), *browsing(100, start=9100)]
    before, after = State(Detection()), State(Detection())
    events = surges(rows[:cut], before)
    saved = Checkpoints(after)
    saved.load(Checkpoints(before).save(cut))
    saved.finish_loading()
    Scorer(after).restore_incidents(before.ledger.open.values())
    events += surges(rows[cut:], after)
    assert len(events) == 4
    assert [(e.incident, e.time, e.summary) for e in events] == [(e.incident, e.time, e.summary) for e in surges(rows)]

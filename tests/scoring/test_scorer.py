import json
from importlib.resources import files
from itertools import pairwise

import jsonschema
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from driftline.records.batch import Origin
from driftline.records.pack import to_packs
from driftline.scoring.entries import Feedback, Mute
from driftline.scoring.localtime import local_times
from driftline.scoring.state import State
from driftline.settings import Detection, Reading, Rule
from tests.support.telemetry import START, Log, fleet, to_batch


def ragged_fleet():
    """Values go missing, fields arrive late and in different orders, and one is text."""
    rng, rows = np.random.default_rng(1), fleet(hosts=3, steps=340)
    for i, row in enumerate(rows):
        if rng.random() < 0.1:
            del row["m1"]
        if i > 100 * (i % 3):
            row["late"] = float(rng.normal())
        if i > 150:
            row["state"] = str(rng.choice(["up", "idle"]))
    return rows


RAGGED = ragged_fleet()


@settings(max_examples=15)
@given(st.sets(st.integers(1, len(RAGGED) - 1), max_size=40))
def test_results_do_not_depend_on_where_batches_are_cut(cuts):
    whole, cut = Log().send(RAGGED), Log()
    for start, end in pairwise([0, *sorted(cuts), len(RAGGED)]):
        cut.send(RAGGED[start:end])

    assert whole.opened("outlier")
    assert (cut.assignments, cut.events, sorted(cut.samples)) == (
        whole.assignments,
        whole.events,
        sorted(whole.samples),
    )


@settings(max_examples=30)
@given(st.lists(st.none() | st.lists(st.tuples(st.integers(0, 40), st.sampled_from("ab")), min_size=1), max_size=8))
def test_streams_are_told_apart_while_their_tags_change_and_others_take_their_slots(steps):
    log, expected = Log(Reading(key=("host",), tag=("team",)), expire_after=5).wait(2), {}
    for records in steps:
        if records is None:
            log.wait(10)
            expected.clear()
            continue
        expected |= {f"h{host}": (team, log.offset + n) for n, (host, team) in enumerate(records)}
        log.send([{"time": START, "host": f"h{host}", "team": team, "x": 1.0} for host, team in records])
    streams = log.state.streams
    found = {p.name: (dict(p.tags)["team"], streams.status["offset"][slot]) for slot, p in streams.profiles.items()}
    assert found == expected


def test_a_stream_is_scored_the_same_alone_as_among_others():
    alone = Log().send([row for row in RAGGED if row["host"] == "web-1"]).assignments
    among = [a for a in Log().send(RAGGED).assignments if a["stream"] == "web-1"]
    assert [(a["score"], a["cluster"]) for a in among] == [(a["score"], a["cluster"]) for a in alone]


def test_a_fault_opens_one_incident_that_names_its_feature_and_closes():
    log = Log().send(fleet(hosts=1, steps=480))
    opened, closed = log.events

    assert opened["time"] == START + 300 * 60
    assert opened["tags"] == {"host": "web-0"}
    assert opened["source"] == {"topic": "input", "partition": 0, "offset": 300}
    assert opened["features"][0]["name"] == "m0"
    assert opened["features"][0]["expected"] == pytest.approx(10, abs=1.5)
    assert opened["summary"].startswith("m0 is ")
    assert (closed["incident"], closed["state"], closed["opened_at"]) == (opened["incident"], "closed", opened["time"])
    assert closed["peak_score"] >= opened["score"]
    inside = [a["time"] for a in log.assignments if a["incident"] == opened["incident"]]
    assert inside == list(np.arange(opened["time"], closed["time"], 60))
    assert log.assignments[0]["score"] is None


def test_every_event_follows_the_published_schema():
    schema = json.loads(files("driftline.scoring").joinpath("events.schema.json").read_text())
    log = Log(expire_after=900).wait(2).send(fleet(hosts=2, steps=480)).wait(1000)

    assert {(e["kind"], e["state"]) for e in log.events} == {
        (k, s) for k in ("outlier", "silence") for s in ("opened", "closed")
    }
    for event in log.events:
        jsonschema.validate(event, schema)


def test_records_that_intake_repeats_are_dropped():
    rows, log = fleet(steps=10), Log()
    for start, end in (0, 20), (10, 30), (0, 5), (25, 40):
        log.apply(*to_packs(to_batch(rows[start:end], first_offset=start), 1 << 20))
    assert [a["offset"] for a in log.assignments] == list(range(40))


def test_a_topic_that_was_made_again_is_not_taken_for_repeats():
    rows, log = fleet(steps=5), Log()
    for incarnation in "old", "new":
        log.apply(*to_packs(to_batch(rows, origin=Origin("input", 0, incarnation)), 1 << 20))
    assert len(log.assignments) == 2 * len(rows)


def test_streams_of_one_name_in_two_topics_are_apart():
    log = Log(state=State(Detection(), several_topics=True))
    for topic in "cpu", "disk":
        log.apply(*to_packs(to_batch(fleet(hosts=1), origin=Origin(topic)), 1 << 20))

    assert {a["topic"] for a in log.assignments} == {"cpu", "disk"}
    assert len({event["incident"] for event in log.opened("outlier")}) == 2


def test_past_the_cap_known_streams_go_on_and_the_rest_are_counted():
    capped, free = Log(max_streams=2).send(fleet()), Log().send(fleet())
    known = ("web-0", "web-1")

    assert capped.past_cap == 800
    assert [a for a in capped.assignments if a["stream"] in known] == [
        a for a in free.assignments if a["stream"] in known
    ]
    assert {(a["cluster"], a["score"]) for a in capped.assignments if a["stream"] not in known} == {(None, None)}


def test_a_mute_covers_only_its_tags_and_its_window():
    rows = [row | {"team": "db" if row["host"] == "web-0" else "web"} for row in fleet(hosts=2, steps=900)]
    log = Log(Reading(key=("host",), tag=("team",)))
    log.apply(Mute({"team": "db"}, START + 290 * 60, START + 320 * 60)).send(rows)

    steps = [(event["stream"], (event["time"] - START) / 60) for event in log.opened("outlier")]
    assert steps == [("web-1", 301), ("web-0", 800), ("web-1", 801)]


@pytest.mark.parametrize(
    ("rule", "incidents"),
    [(Rule("m0", 1), 1), (Rule("m*", -1), 0), (Rule("m1", -1), 1), (Rule("m0", least_change=10.0), 0)],
)
def test_rules_apply_to_the_features_that_they_name(rule, incidents):
    assert len(Log(rule=(rule,)).send(fleet(hosts=1)).opened("outlier")) == incidents


def give_feedback(log, real, name=None):
    report = log.reports[-1]
    event = report.event
    log.apply(Feedback(event.incident, report.family, event.stream, event.kind, None, report.signature, real, name))


def test_expected_closes_the_incident_and_keeps_it_from_recurring():
    rows = fleet(hosts=1, steps=900)
    log = Log().send(rows[:305])
    give_feedback(log, real=False)
    log.send(rows[305:])
    assert [(event["state"], event.get("reason")) for event in log.events] == [("opened", None), ("closed", "expected")]


def test_a_real_fault_recurs_with_its_name():
    rows = fleet(hosts=1, steps=900)
    log = Log().send(rows[:500])
    give_feedback(log, real=True, name="disk full")
    first, second = log.send(rows[500:]).opened("outlier")

    assert "name" not in first
    assert second["name"] == "disk full"
    assert second["summary"].startswith("disk full: m0 is")


def test_local_time_follows_summer_time():
    change = 1774746000.0  # 2026-03-29 01:00 UTC
    times = np.array([change - 1, change, -1e18, 1e18])
    assert (local_times(times, "Europe/Berlin") - times)[:2].tolist() == [3600, 7200]

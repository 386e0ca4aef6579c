import itertools
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.pages import DAY_S, START, live
from driftline.notify.incident import Alert, Incident
from driftline.notify.policy import Policy
from driftline.scoring import stored
from tests.notify.helpers import closed, opened

BUDGET = 5


def chance(streams, days=7, *, seed=0, has_score=True, tail=1.0, interval=60.0, aligned=False):
    """One false incident per stream per month. With a `tail` of 1, scores are calibrated."""
    rng = np.random.default_rng(seed)
    events = []
    for time in START + rng.uniform(0, days * DAY_S, rng.poisson(streams * days / 30)):
        score = 4.6 + rng.exponential(tail / math.log(10)) if has_score else None
        event = opened(f"ok-{len(events)}", time - aligned * (time % interval), score)
        events += [event, closed(event, interval * (4 + rng.geometric(0.5)))]
    return events


def faults(times, score, length_s=7200.0, prefix="bad", **tags):
    openings = [opened(f"{prefix}-{number}", START + time, score, **tags) for number, time in enumerate(times)]
    return openings + [closed(event, length_s) for event in openings]


def pages(events, days=7):
    """Each page as it last stood."""
    alerts = live(Policy(BUDGET, START), sorted(events, key=lambda event: event.time), days)
    return list({alert.id: alert for _, alert in alerts if alert.severity == "page"}.values())


def led_by(found, prefix):
    return [page for page in found if page.event.stream.startswith(prefix)]


@pytest.mark.parametrize("streams", [10, 300, 10_000])
@pytest.mark.parametrize(
    ("fleet", "fault_score"), [({}, 25.0), ({"tail": 3.0, "interval": 600.0}, 40.0), ({"has_score": False}, None)]
)
def test_real_faults_page_and_chance_keeps_to_the_budget(streams, fleet, fault_score):
    found = pages(chance(streams, **fleet) + faults(np.linspace(0.3, 6.8, 20) * DAY_S, fault_score))

    assert len(led_by(found, "ok")) <= 2 * BUDGET
    assert len(led_by(found, "bad")) >= 18


@pytest.mark.parametrize("fleet", [{}, {"has_score": False}, {"interval": 3600.0, "aligned": True}])
def test_the_first_day_of_a_huge_fleet_is_quiet_and_its_coincidences_are_no_outage(fleet):
    found = pages(chance(100_000, days=1, **fleet), days=1)

    assert len(found) <= BUDGET
    assert not [page for page in found if page.is_group and page.event.time > START + 4 * 3600]


def test_a_weak_incident_pages_once_it_has_lasted():
    events = sorted(chance(10_000, days=2) + faults([DAY_S], 4.7), key=lambda event: event.time)

    alerts = [(now, a) for now, a in live(Policy(BUDGET, START), events, 2) if a.event.stream == "bad-0"]

    states = [(alert.severity, alert.still_open) for _, alert in alerts]
    assert states == [("info", 1), ("page", 1), ("info", 0), ("page", 0)]
    assert 600 < alerts[1][0] - alerts[0][0] < 3600


def test_a_weak_incident_pages_as_soon_as_its_evidence_adds_up():
    [opening, closing] = faults([DAY_S], 4.7, 300.0)
    events = sorted([*chance(10_000, days=2), opening, closing], key=lambda event: event.time)
    evidence = [(opening.time + 10 * record, opening.incident, 8.0) for record in range(25)]

    alerts = live(Policy(BUDGET, START), events, 2, evidence)

    paged_at = next(now for now, alert in alerts if alert.id == f"page-{opening.incident}")
    assert 10 <= paged_at - opening.time <= 60


def test_a_stream_that_is_slow_to_notice_an_outage_joins_it_unless_it_is_another_teams():
    late = faults([1500], 90.0, prefix="late", team="db") + faults([2500], 90.0, prefix="other", team="web")

    found = pages(faults([100] * 50, 30.0, team="db") + late, days=1)

    assert [(page.tags["team"], page.incidents) for page in found] == [("db", 51), ("web", 1)]


@pytest.mark.parametrize(
    ("streams", "hosts", "score"), [(0, 5, 30.0), (0, 500, None), (10_000, 500, 4.7), (10_000, 8, 30.0)]
)
def test_hosts_that_fail_together_are_one_page_for_their_team(streams, hosts, score):
    outage = faults(DAY_S + np.linspace(0, 240, hosts), score, team="db")

    [page] = led_by(pages(chance(streams, days=2) + outage, days=2), "bad")

    assert page.tags["team"] == "db"
    assert page.incidents >= hosts
    assert page.still_open == 0


def test_an_outage_does_not_raise_the_bar_for_later_faults():
    events = chance(1000, days=3) + faults([DAY_S] * 500, 50.0, 20_000.0, "out") + faults([2 * DAY_S], 25.0, 600.0)

    assert len(led_by(pages(events, days=3), "bad")) == 1


def test_two_teams_faults_at_one_time_each_reach_their_team():
    found = pages(faults([100], 30.0, prefix="db", team="db") + faults([100], 30.0, prefix="web", team="web"), days=1)

    assert sorted(page.tags["team"] for page in found) == ["db", "web"]


def test_an_old_incident_waits_for_the_workers_to_catch_up():
    policy, over, lasting = Policy(BUDGET, START), opened("over", START - 7200), opened("lasting", START - 3600)

    assert not policy.step([(START, over), (START, lasting)], START + 50, watched=0)
    assert not policy.step([(START + 60, closed(over, 600))], START + 61, watched=0)
    [alert] = policy.step([], START + 70, watched=START + 68)

    assert (alert.severity, alert.event, alert.incidents) == ("page", lasting, 1)


def test_workers_that_never_catch_up_only_delay_a_page():
    policy = Policy(BUDGET, START)

    [alert] = policy.step([(START, opened("a", START - DAY_S))], START + 900, watched=0)

    assert alert.severity == "page"


def test_a_workers_downtime_makes_no_incident_long():
    policy, now = Policy(BUDGET, START), START + DAY_S
    history = [event for event in chance(10_000, days=1) if event.time < now]
    list(live(policy, sorted(history, key=lambda event: event.time), days=1))
    policy.step([(now, weak := opened("weak", now, 4.7))], now + 10, watched=now + 10)

    alerts = [alert for minute in range(1, 301) for alert in policy.step([], now + 60 * minute, watched=now + 10)]
    alerts += policy.step([(now + 18_001, closed(weak, 9000))], now + 18_002, watched=now + 10)

    assert [(alert.severity, alert.still_open) for alert in alerts] == [("info", 0)]


def test_an_outage_that_came_and_went_while_notify_was_down_is_still_one_page():
    events = faults(100 + np.linspace(0, 60, 500), 30.0, 1800.0)

    alerts = Policy(BUDGET, START).step([(event.time, event) for event in events], START + 9000, START + 9000)

    assert [(alert.incidents, alert.still_open) for alert in alerts if alert.severity == "page"] == [(500, 0)]


def test_closed_incidents_are_forgotten_after_two_weeks_and_open_ones_never():
    policy = Policy(BUDGET, START)
    over, lasting, later = opened("over", START), opened("lasting", START + 900), opened("later", START + 15 * DAY_S)

    for event in over, closed(over, 600), lasting, later:
        policy.step([(event.time, event)], event.time + 10, event.time + 10)

    assert policy.incidents.keys() == {lasting.incident, later.incident}


@given(
    st.lists(
        st.tuples(
            st.sampled_from([0.0, 1.0, 400.0, 1e6]),  # since the last incident
            st.sampled_from([0.0, 2.0, 5000.0]),  # its length
            st.sampled_from([None, 0.0, 5.0, 1e300]),
            st.sampled_from([0.0, -5000.0, -START, 1e18]),  # how wrong its clock is
            st.integers(1, 15),  # streams
            st.booleans(),  # notify restarts
        ),
        max_size=12,
    )
)
def test_whatever_fires_is_resolved_in_the_end_across_restarts(script):
    steps, now, names = [], START, itertools.count()
    for gap, length, score, error, streams, restarts in script:
        now += gap
        openings = [opened(str(next(names)), now + error, score) for _ in range(streams)]
        steps += [
            (now, openings, False),
            (now + 6, [], restarts),
            (now + length, [closed(e, length) for e in openings], False),
        ]
    policy, saved, latest = Policy(BUDGET, START), {}, {}

    for now, events, restarts in sorted(steps, key=lambda step: step[0]):
        if restarts:
            incidents = [stored.decode(data, Incident) for data in saved.values() if data]
            firing = [stored.decode(stored.encode(alert), Alert) for alert in latest.values() if alert.still_open]
            policy = Policy(BUDGET, START, incidents, firing)
        for alert in policy.step([(now, event) for event in events], now, now):
            earlier = latest.get(alert.id)
            assert earlier is None or (earlier.still_open and earlier.tags == alert.tags)
            latest[alert.id] = alert
        saved |= {name: name in policy.incidents and stored.encode(policy.incidents[name]) for name in policy.changed}
        policy.changed.clear()

    assert all(alert.still_open == 0 for alert in latest.values())

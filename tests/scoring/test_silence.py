import numpy as np
import pytest

from driftline.scoring.entries import Mute, Tick
from driftline.scoring.scorer import Scorer
from driftline.scoring.state import State
from driftline.settings import Detection
from tests.scoring.test_scorer import give_feedback
from tests.support.telemetry import START, Log, fleet, to_batch


def at(times, host="web-0"):
    return [{"time": float(time), "host": host, "m0": 1.0} for time in times]


def warmed(interval=10.0, **detection):
    return Log(**detection).wait(2).send(at(START - interval * np.arange(100)[::-1]))


def live(times):
    """Each record arrives when its time comes."""
    log = Log()
    for row in at(START + times):
        log.wait(row["time"] - log.now, step=5.0).send([row])
    return log


def silences_in_file(rows):
    scorer = Scorer(State(Detection()))
    reports = scorer.score_rows(to_batch(rows)).reports + scorer.end_file().reports
    return [(r.event.stream, r.event.state, r.event.time) for r in reports if r.event.kind == "silence"]


@pytest.mark.parametrize("interval", [1.0, 10.0, 300.0])
def test_a_regular_stream_that_stops_is_missed_until_it_returns(interval):
    log = warmed(interval).wait(4 * interval)
    assert not log.events
    log.wait(2 * interval + 24).send(at([log.now]))

    opened, closed = log.events
    assert (opened["kind"], opened["time"], opened["tags"]) == ("silence", START + 5 * interval, {"host": "web-0"})
    assert (closed["incident"], closed["reason"]) == (opened["incident"], "returned")


def test_silence_closes_when_the_stream_expires():
    log = warmed(expire_after=600).wait(700)
    assert [event.get("reason") for event in log.events] == [None, "expired"]
    assert not log.state.streams.slots


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("kind", ["random", "heavy-tailed", "bursts", "drops"])
def test_the_pauses_of_an_irregular_stream_are_not_silence(kind, seed):
    rng = np.random.default_rng(seed)
    gaps = {
        "random": rng.exponential(20, 300),
        "heavy-tailed": rng.lognormal(2, 1.3, 300),
        "bursts": np.where(np.arange(300) % 20 == 19, rng.uniform(300, 600, 300), 1.0),
        "drops": 10.0 * rng.geometric(0.92, 300),
    }[kind]
    assert not live(np.cumsum(gaps)).events


def test_a_second_outage_is_noticed_too():
    gaps = np.full(400, 10.0)
    gaps[[100, 300]] = 300
    assert len(live(np.cumsum(gaps)).opened("silence")) == 2


def test_a_workers_downtime_is_not_silence():
    log = warmed()
    log.now += 86400
    assert not log.wait(30).events


def test_one_lagging_input_partition_holds_back_silence_everywhere():
    log = warmed()
    for second in range(0, 600, 2):
        log.apply(Tick([("input", 0, log.now + second), ("input", 1, log.now)], {"input": 2}))
    assert not log.events


def test_the_end_of_a_replay_of_old_records_is_not_silence():
    assert not Log().wait(2).send(at(START - 1e7 + np.arange(100))).wait(100).events


def test_a_live_stream_with_a_wrong_clock_is_still_missed():
    log = Log()
    for second in range(0, 400, 10):
        log.wait(10).send(at([second]))
    assert log.wait(100).opened("silence")


def test_a_mute_puts_off_silence_until_it_ends():
    log = warmed().apply(Mute({"stream": "web-0"}, START, START + 200))
    assert not log.wait(190).events
    assert log.wait(20).opened("silence")


def test_a_stream_whose_silence_was_expected_may_stop():
    log = warmed().wait(100)
    give_feedback(log, real=False)
    assert [event.get("reason") for event in log.wait(100).events] == [None, "expected"]


def test_in_a_file_a_gap_and_an_early_end_are_silence():
    rows = fleet(hosts=3, steps=200, faults=False)
    absent = {"web-0": range(100, 130), "web-1": range(150, 200), "web-2": ()}
    kept = [row for i, row in enumerate(rows) if i // 3 not in absent[row["host"]]]
    assert silences_in_file(kept) == [
        ("web-0", "opened", START + 104 * 60),
        ("web-0", "closed", START + 130 * 60),
        ("web-1", "opened", START + 154 * 60),
    ]


@pytest.mark.parametrize("wild", [0.0, 4.1e9])
@pytest.mark.parametrize("position", [0, 200, 399])
def test_one_wild_date_is_not_silence(wild, position):
    rows = fleet(hosts=2, steps=200, faults=False)
    rows[position]["time"] = wild
    assert not silences_in_file(rows)

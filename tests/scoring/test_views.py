import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from driftline.records.pack import to_packs
from driftline.scoring import stored
from driftline.scoring.checkpoint import Checkpoints
from driftline.scoring.entries import Tick, ViewRequest
from driftline.scoring.scorer import Scorer
from driftline.scoring.state import State
from driftline.scoring.views import View, build, incident_key, recent, stream_key
from driftline.scoring.views.view import row_type
from driftline.settings import Detection
from tests.support.telemetry import START, fleet, to_batch


class Viewed:
    """A partition with views on."""

    def __init__(self, enabled=True, **detection):
        self.state = State(Detection(**detection), views_enabled=enabled)
        self.offset, self.events, self.views, self.scores = 0, [], {}, []

    def apply(self, *entries):
        output = Scorer(self.state).apply(entries)
        self.events += [report.event for report in output.reports]
        self.views |= {view.key: stored.decode(stored.encode(view), View) for view in output.views}
        self.scores += [score for results in output.assignments for score in results.score]
        return self

    def send(self, rows):
        self.offset += len(rows)
        return self.apply(*to_packs(to_batch(rows, first_offset=self.offset - len(rows)), 1 << 20))

    def stream(self, name="web-0", family="input"):
        return self.apply(ViewRequest(family, name)).views[stream_key(family, name)]

    def kept(self):
        return {name: self.state.views.dump(slot) for name, slot in self.state.streams.slots.items()}


def records_of(view):
    return np.frombuffer(view.records, row_type(len(view.features)))


def band_of(view):
    return np.frombuffer(view.band, "<f4").reshape(2, -1, len(view.features))


def column(rows, name):
    return np.array([row.get(name, np.nan) for row in rows], np.float32)


def growing():
    """Streams that gain a number and a text, and then lose values."""
    rows = fleet(hosts=3, steps=700)
    for i, row in enumerate(rows[900:]):
        row |= {"extra": math.sin(i), "mode": "ab"[i % 2]}
        if i % 7 == 0:
            del row["m1"]
    return rows


def test_a_stream_shows_its_latest_records_with_their_scores():
    rows = fleet(hosts=1, steps=280)
    viewed = Viewed().send(rows)
    view = viewed.stream()
    records = records_of(view)
    assert (view.family, view.features, view.tags) == ("input", ["m0", "m1", "m2"], {"host": "web-0"})
    assert len(records) >= 20
    assert records["time"].tolist() == [row["time"] for row in rows[-len(records) :]]
    np.testing.assert_array_equal(records["values"][:, 2], column(rows[-len(records) :], "m2"))
    np.testing.assert_allclose(np.abs(records["score"]), viewed.scores[-len(records) :], rtol=1e-6)
    low, high = band_of(view)
    assert np.mean((low < records["values"]) & (records["values"] < high)) > 0.9


def test_clusters_are_in_the_users_units():
    main = Viewed().send(fleet(hosts=1, steps=2000, faults=False)).stream().clusters[0]
    np.testing.assert_allclose(np.frombuffer(main.mean, "<f4"), [10, 20, 30], atol=0.5)
    np.testing.assert_allclose(np.frombuffer(main.deviation, "<f4"), 1, atol=0.25)
    np.testing.assert_allclose(np.frombuffer(main.correlation, "<f2").reshape(3, 3), np.eye(3), atol=0.2)


def test_under_a_daily_pattern_records_and_trail_lie_within_their_cluster():
    rows = fleet(hosts=1, steps=96 * 15 + 20, faults=False, interval=900.0)
    rows = [row | {"m0": row["m0"] + 20 * math.sin(row["time"] / 86400 * math.tau)} for row in rows]
    view = Viewed().send(rows).stream()
    shown = records_of(view)["values"][:, 0] + np.frombuffer(view.shifts, "<f4")[::3]
    trail = np.frombuffer(view.trail, row_type(3))["values"][:, 0]
    centre = np.frombuffer(view.clusters[0].mean, "<f4")[0]
    assert len(trail) and np.ptp(records_of(view)["values"][:, 0]) > 15
    np.testing.assert_allclose([rows[-1]["m0"], *shown, *trail], centre, atol=4.5)


def test_the_trail_reaches_far_back_and_follows_a_drift():
    rows = [row | {"m0": row["m0"] + i / 1000} for i, row in enumerate(fleet(hosts=1, steps=4000, faults=False))]
    trail = np.frombuffer(Viewed().send(rows).stream().trail, row_type(3))
    steps = (trail["time"] - START) / 60
    assert steps.min() < 3100 and steps.max() > 3700
    np.testing.assert_allclose(trail["values"][:, 0], 10 + steps / 1000, atol=0.7)


@pytest.mark.parametrize("cut", [1, 290, 301, 2000])
def test_an_incident_shows_the_records_around_it_wherever_the_batch_ends(cut):
    rows = fleet(hosts=1, steps=330) + fleet(hosts=1, steps=1700, faults=False, start=START + 330 * 60)
    rows[600:] = [row | {"m0": row["m0"] + 500} for row in rows[600:]]  # which the detector goes on to learn
    viewed = Viewed().send(rows[:cut]).send(rows[cut:])
    opened = next(event for event in viewed.events if event.time >= rows[300]["time"])
    view = viewed.views[incident_key(opened)]
    records = records_of(view)
    first = int((records["time"][0] - START) / 60)
    assert view.features[0] == "m0"
    assert first <= 280 and opened.time in records["time"] and len(records) <= build.BEFORE + 1 + build.AFTER
    np.testing.assert_array_equal(records["values"][:, 0], column(rows[first : first + len(records)], "m0"))
    at = records["time"].tolist().index(opened.time)
    assert records["score"][at] < 0 < records["score"][:20].sum()  # negated in an anomaly
    assert band_of(view)[:, at, 0] == pytest.approx([opened.features[0].low, opened.features[0].high])
    assert band_of(view)[1, :, 0].max() < 20


def test_every_event_has_a_view_even_if_no_record_caused_it():
    viewed = Viewed(expire_after=900).send(fleet(hosts=3, steps=900))
    end = START + 900 * 60
    viewed.apply(*(Tick([("input", 0, end + 5.0 * n)], {"input": 1}) for n in range(200)))
    assert {(event.kind, event.state) for event in viewed.events} == {
        (kind, state) for kind in ("outlier", "silence") for state in ("opened", "closed")
    }
    assert all(len(records_of(viewed.views[incident_key(event)])) >= 20 for event in viewed.events)


def test_a_stream_keeps_its_records_when_it_gains_a_feature():
    rows = [row for row in growing()[:915] if row["host"] == "web-0"]
    view = Viewed().send(rows).stream()
    records = records_of(view)
    assert view.features == ["m0", "m1", "m2", "extra"] and len(records) >= 20
    for i, name in enumerate(view.features):
        np.testing.assert_array_equal(records["values"][:, i], column(rows[-len(records) :], name))


@settings(max_examples=10)
@given(st.integers(1, 2099))
def test_what_is_kept_depends_on_no_cut_and_no_restore(cut):
    rows, first, second = growing(), Viewed(), Viewed()
    checkpoints = Checkpoints(second.state)
    checkpoints.load(Checkpoints(first.send(rows[:cut]).state).save(cut))
    checkpoints.finish_loading()
    assert second.kept() == first.kept()
    second.offset = cut
    assert second.send(rows[cut:]).kept() == Viewed().send(rows).kept()


def test_a_new_stream_inherits_nothing_from_one_that_expired():
    viewed = Viewed().send(fleet(hosts=1, steps=200))
    viewed.state.streams.remove(viewed.state.streams.slots["input", "web-0"])
    view = viewed.send(fleet(hosts=1, steps=2, prefix="db")).stream("db-0")
    assert (len(records_of(view)), view.trail) == (2, b"")


@pytest.mark.parametrize(("width", "most_bytes"), [(1, 1220), (8, 1220), (38, 4100), (300, 16_500)])
def test_what_is_kept_is_small(width, most_bytes):
    viewed = Viewed().send(fleet(hosts=1, steps=80, width=width))
    view = viewed.stream()
    assert len(viewed.kept()["input", "web-0"]) <= most_bytes
    assert len(view.features) + view.left_out == width and len(view.features) <= build.MOST_FEATURES


def test_a_huge_value_stays_finite_and_a_stream_of_texts_has_a_view():
    viewed = Viewed().send([{"time": START, "host": "web-0", "m0": -1e308}, {"time": START, "host": "a", "mode": "x"}])
    assert records_of(viewed.stream())["values"].tolist() == [[-recent.LARGEST]]
    assert (viewed.stream("a").features, len(records_of(viewed.stream("a")))) == ([], 1)


def test_a_stream_is_found_without_its_family_and_an_unknown_one_is_answered_too():
    viewed = Viewed().send(fleet(steps=5))
    assert viewed.stream("web-2", family="").family == "input"
    assert viewed.stream("web-9").family is None


def test_nothing_is_kept_or_made_unless_views_are_on():
    viewed = Viewed(enabled=False).send(fleet(hosts=1)).apply(ViewRequest("input", "web-0"))
    assert viewed.events and not viewed.views
    assert viewed.kept() == {("input", "web-0"): b""}

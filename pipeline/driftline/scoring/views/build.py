"""Making views from a stream's recent records and what the detector expects of it."""

from collections.abc import Sequence

import numpy as np

from driftline.records.batch import split_by
from driftline.scoring.assignments import Assignments
from driftline.scoring.events import Event, Report
from driftline.scoring.gather import Group
from driftline.scoring.localtime import local_times
from driftline.scoring.streams import Layout, Streams
from driftline.scoring.views.recent import TRAIL_RUN, Recent, to_float32
from driftline.scoring.views.view import Shape, View, incident_key, row_type, stream_key
from driftline.settings import Detection

BEFORE, AFTER = 48, 24  # records around an event, as far as they are at hand
UNBLAMED = 4  # features shown of an incident that blames no number
MOST_FEATURES, MOST_CLUSTERS = 64, 16  # in the view of a stream
WIDEST_CLUSTERED = 600  # features; the covariances of a wider stream would hold up scoring for seconds


class Views:
    def __init__(self, streams: Streams, detection: Detection, enabled: bool) -> None:
        self._enabled = enabled
        self._streams, self._zone = streams, detection.timezone
        self._recent = Recent()
        self.remove, self.dump, self.load = self._recent.remove, self._recent.dump, self._recent.load

    def observe(self, group: Group, results: Assignments, caused: list[tuple[int, Report]]) -> list[View]:
        """Keep a group that has been scored, and show the events that its records caused.

        All but `group` go by the record's index in the batch.
        """
        if not self._enabled:
            return []
        views = self._around(group, results, caused) if caused else []
        columns = results.batch.time, results.score, results.cluster, results.anomaly
        self._recent.add(group.slots, group.table.values, group.layout.bank.n_numbers, group.records, *columns)
        return views

    def of_report(self, report: Report) -> list[View]:
        """For an event that no record caused."""
        if not self._enabled:
            return []
        slot = self._streams.slots[report.family, report.event.stream]
        width = self._streams.locate(slot)[0].bank.n_numbers
        return [self._of_event(slot, report.event, self._recent.records(slot, width))]

    def of_stream(self, family: str, name: str) -> list[View]:
        """An empty `family` means the first that has such a stream."""
        if not self._enabled:
            return []
        streams, key = self._streams, stream_key(family, name)
        families = [family] if family else sorted({layout.family for layout in streams.layouts.values()})
        slot = next((streams.slots[each, name] for each in families if (each, name) in streams.slots), None)
        if slot is None:
            return [View(key, name)]
        layout = streams.locate(slot)[0]
        width = layout.bank.n_numbers
        columns = list(range(min(width, MOST_FEATURES)))
        records = self._recent.records(slot, width)
        view = _view(key, name, layout, columns, records, self._band(slot, records["time"], columns))
        view.tags, view.left_out = dict(streams.profiles[slot].tags), width - len(columns)
        if len(records) and width <= WIDEST_CLUSTERED:
            self._add_clusters(view, slot, records["time"])
        return [view]

    def _add_clusters(self, view: View, slot: int, times: np.ndarray) -> None:
        """Clusters know no daily or weekly pattern. They and their trail are shown as at the latest record's time."""
        (layout, row), shown = self._streams.locate(slot), slice(len(view.features))

        def patterns(times: np.ndarray) -> np.ndarray:
            return layout.bank.patterns(row, local_times(np.ascontiguousarray(times), self._zone))[:, shown]

        of_records, trail = patterns(times), self._recent.trail(slot, layout.bank.n_numbers)
        latest, run = of_records[-1], np.arange(TRAIL_RUN) * self._streams.status["usual_gap"][slot]
        for mark in trail:
            mark["values"][shown] = to_float32(mark["values"][shown] + latest - patterns(mark["time"] + run).mean(0))
        view.trail, view.shifts = _narrowed(trail, range(shown.stop)), to_float32(latest - of_records).tobytes()
        clusters = sorted(layout.bank.clusters(row), key=lambda cluster: -cluster.weight)
        total = sum(cluster.weight for cluster in clusters)
        view.clusters = [
            _shape(cluster.id, cluster.weight / total, cluster.mean[shown] + latest, cluster.covariance[shown, shown])
            for cluster in clusters[:MOST_CLUSTERS]
        ]

    def _around(self, group: Group, results: Assignments, caused: list[tuple[int, Report]]) -> list[View]:
        """Call this before the group is kept, which may push out the records that led up to an event."""
        rows = np.searchsorted(group.records, [record for record, _ in caused])
        concerned = np.flatnonzero(np.isin(group.slots, group.slots[rows]))
        rows_by_slot = dict(split_by(group.slots[concerned], concerned))
        width, views = group.layout.bank.n_numbers, []
        for row, (_, report) in zip(rows.tolist(), caused, strict=True):
            slot = int(group.slots[row])
            position = int(rows_by_slot[slot].searchsorted(row))
            chosen = rows_by_slot[slot][max(position - BEFORE, 0) : position + 1 + AFTER]
            earlier = self._recent.records(slot, width)
            earlier = earlier[max(len(earlier) + position - BEFORE, 0) :]
            records = np.zeros(len(earlier) + len(chosen), earlier.dtype)
            records[: len(earlier)] = earlier
            _fill(records[len(earlier) :], group, results, chosen)
            views.append(self._of_event(slot, report.event, records))
        return views

    def _of_event(self, slot: int, event: Event, records: np.ndarray) -> View:
        layout = self._streams.locate(slot)[0]
        names = [field.name for field in layout.fields[: layout.bank.n_numbers]]
        blamed = [each for each in event.features if not isinstance(each.value, str) and each.name in names]
        columns = [names.index(each.name) for each in blamed] or list(range(min(len(names), UNBLAMED)))
        opened_at = event.opened_at if isinstance(event.opened_at, float) else event.time
        band = self._band(slot, np.append(records["time"], opened_at), columns)
        if blamed and event.kind == "outlier":
            # The detector may have learned a whole batch since. It gives the band's shape; the event gives its place.
            then = np.array([[each.low for each in blamed], [each.high for each in blamed]], float)[:, None]
            with np.errstate(all="ignore"):
                shift = (band - band[:, -1:]).mean(axis=0)
                band = then + np.where(np.isfinite(shift), shift, 0.0)
        return _view(incident_key(event), event.stream, layout, columns, records, band[:, :-1])

    def _band(self, slot: int, times: np.ndarray, columns: list[int]) -> np.ndarray:
        """(2, n_times, n_columns) low and high."""
        layout, row = self._streams.locate(slot)
        _, low, high = layout.bank.expectation(row, local_times(np.ascontiguousarray(times), self._zone))
        return np.array([low.take(columns, axis=1), high.take(columns, axis=1)])


def _fill(rows: np.ndarray, group: Group, results: Assignments, chosen: np.ndarray) -> None:
    records = group.records[chosen]
    rows["time"], rows["cluster"] = results.batch.time[records], results.cluster[records]
    rows["score"] = np.where(results.anomaly[records], -1, 1) * results.score[records]
    rows["values"] = to_float32(group.table.values[chosen, : group.layout.bank.n_numbers])


def _view(key: bytes, name: str, layout: Layout, columns: list[int], records: np.ndarray, band: np.ndarray) -> View:
    features = [layout.fields[column].name for column in columns]
    return View(key, name, layout.family, features, _narrowed(records, columns), to_float32(band).tobytes())


def _narrowed(rows: np.ndarray, columns: Sequence[int]) -> bytes:
    narrow = np.zeros(len(rows), row_type(len(columns)))
    narrow["time"], narrow["score"], narrow["cluster"] = rows["time"], rows["score"], rows["cluster"]
    narrow["values"] = rows["values"].take(columns, axis=1)
    return narrow.tobytes()


def _shape(cluster_id: int, share: float, mean: np.ndarray, covariance: np.ndarray) -> Shape:
    with np.errstate(all="ignore"):  # a constant feature has no correlation
        deviation = np.sqrt(np.diag(covariance))
        correlation = np.nan_to_num(covariance / np.outer(deviation, deviation)).clip(-1, 1).astype("<f2")
    return Shape(
        int(cluster_id),
        float(share),
        to_float32(mean).tobytes(),
        to_float32(deviation).tobytes(),
        correlation.tobytes(),
    )

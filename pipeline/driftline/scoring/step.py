"""One batch through the detector, the fleet's model and the sampler."""

import math
import zlib
from collections import defaultdict
from typing import Any

import numpy as np

from driftline.records.batch import Batch
from driftline.records.roster import Roster
from driftline.scoring import explain, fleet, history, silence
from driftline.scoring.assignments import Assignments
from driftline.scoring.derived import surges
from driftline.scoring.derived.flows import Traffic
from driftline.scoring.events import Kind, Report, Source
from driftline.scoring.gather import Group, groups
from driftline.scoring.localtime import local_times
from driftline.scoring.output import Output
from driftline.scoring.state import State
from driftline.scoring.streams import Profile
from driftline_models.detector import Change
from driftline_models.table import Table


def score_batch(state: State, batch: Batch, output: Output, *, live: bool) -> None:
    """Score the records in order, and add the results to `output`.

    Only live input is sampled for history. Only in a file is a gap in event time silence, since there
    is no other clock, and no lag that could explain it.
    """
    if batch.size:
        batch = batch._replace(streams=Roster.of(batch.streams))
        slots = state.streams.register(batch)
        _Step(state, state.derived.apply(batch, slots), slots, output, live).run()


class _Step:
    def __init__(self, state: State, batch: Batch, slots: np.ndarray, output: Output, live: bool) -> None:
        self.state, self.batch, self.slots, self.output, self.live = state, batch, slots, output, live
        self.results = Assignments(batch, state.several_topics)
        self.muted = state.shared.mutes.cover(batch)
        self.local_times = local_times(batch.time, state.detection.timezone)
        self.hashes = np.array([zlib.crc32(text.encode()) for text in batch.texts], float)
        self.reports: list[tuple[int, Report | None]] = []  # each with the record that caused it

    def run(self) -> None:
        streams, starts = self.state.streams, self.batch.starts()
        streams.settle(self.batch, starts, self.slots)
        records = np.flatnonzero(self.slots >= 0)
        streams.note_latest(self.batch, self.slots)
        self.follow_cadence(records)
        pauses = defaultdict(list)  # by the record that ends them
        for record, report in self.reports:
            pauses[record].append((record, report))
        ends_pause = np.zeros(self.batch.size, bool)
        ends_pause[list(pauses)] = True
        for group in groups(streams, self.batch, starts, self.slots, records, self.state.derived.anew):
            earlier = len(self.reports)
            self.score_group(group)
            own = [each for record in group.records[ends_pause[group.records]].tolist() for each in pauses[record]]
            caused = [(record, report) for record, report in own + self.reports[earlier:] if report]
            self.output.views += self.state.views.observe(group, self.results, [] if self.output.is_silent else caused)
        if self.state.derived.traffic:
            self.report_surges(self.state.derived.traffic)
        self.reports.sort(key=lambda caused: caused[0])
        self.output.reports += [report for _, report in self.reports if report]
        self.output.assignments.append(self.results)
        self.output.scored += len(records)
        self.output.past_cap += self.batch.size - len(records)

    def follow_cadence(self, records: np.ndarray) -> None:
        status, now = self.state.streams.status, self.state.shared.clock.now
        returns, gaps = silence.follow(status, self.slots[records], self.batch.time[records], now)
        for record in records[returns].tolist():
            self.close(record, "silence", "returned")
        for at, last_time, since, until in () if self.live else gaps.tolist():
            record = records[int(at)]
            self.open(record, "silence", since, summary=explain.silence(last_time, since))
            self.close(record, "silence", "returned", time=until)

    def score_group(self, group: Group) -> None:
        records, status = group.records, self.state.streams.status
        times, muted = self.batch.time[records], self.muted[records]
        verdicts = group.layout.bank.score(
            status["row"][group.slots],
            times,
            self.local_times[records],
            self.hashed(group.table),
            muted,
            group.layout.rules,
        )
        self.results.cluster[records] = verdicts.cluster
        self.results.score[records] = verdicts.score.round(6)
        self.results.anomaly[records] = verdicts.anomaly

        marked = verdicts.anomaly | muted | ~np.isnan(verdicts.opened_at)
        if model := self.state.models.get(group.layout.family):
            admitted, since = self.place_in_fleet(group, model)
            marked |= ~np.isnan(since[:, 1])
        else:
            admitted = np.ones(len(records), bool)
            status["admitted"][group.slots] = True
        self.show_incidents(records, "outlier", verdicts.opened_at)
        for change in verdicts.changes:
            self.report_outlier(group, change)
        if self.live:
            places = history.choose(self.state.streams, self.batch, group, admitted, marked)
            self.output.samples += () if self.output.is_silent else history.encode(self.batch, group, places, marked)

    def hashed(self, table: Table) -> np.ndarray:
        """The values with each text as a hash, which unlike its index is the same in every batch."""
        n_numbers = sum(not field.is_text for field in table.fields)
        if n_numbers == len(table.fields):
            return table.values
        values = table.values.copy()
        texts = values[:, n_numbers:]
        present = ~np.isnan(texts)
        texts[present] = self.hashes[texts[present].astype(int)]
        return values

    def report_outlier(self, group: Group, change: Change) -> None:
        record = group.records[change.record]
        if not change.opened:
            peak = explain.finite(round(change.peak, 6))
            self.close(record, "outlier", change.reason, signature=change.signature, peak_score=peak)
            return
        blamed = explain.blame(group.table, change.record, change.expected, change.low, change.high, change.share)
        summary = explain.summarise(blamed, change.is_still)
        self.open(
            record,
            "outlier",
            change.opened_at,
            mark=change.mark,
            signature=change.signature,
            summary=summary,
            features=blamed,
        )

    def place_in_fleet(self, group: Group, model: fleet.FleetModel) -> tuple[np.ndarray, np.ndarray]:
        records, streams = group.records, self.state.streams
        placement = model.model.classify(group.table)
        labels = model.labels[placement.node]
        self.results.set_modes(records, *model.modes(placement))
        bad = model.is_bad[placement.node] & ~placement.novel
        for row in np.flatnonzero(bad).tolist():
            bad[row] = labels[row] not in streams.profiles[group.slots[row]].accepted_labels
        admitted, since, changed = fleet.judge(
            streams.status, group.slots, self.batch.time[records], placement.novel, bad, self.muted[records]
        )
        for column, kind in enumerate(fleet.KINDS):
            self.show_incidents(records, kind, since[:, column])
            for row in np.flatnonzero(changed[:, column]).tolist():
                if math.isnan(since[row, column]):
                    self.close(records[row], kind, "recovered")
                elif kind == "known":
                    self.open(records[row], kind, since[row, column], summary=f"in the mode {labels[row]!r}")
                else:
                    blamed = explain.against_fleet(model.model, group.table, row)
                    summary = f"unlike the fleet: {explain.summarise(blamed)}"
                    self.open(records[row], kind, since[row, column], summary=summary, features=blamed)
        return admitted, since

    def report_surges(self, traffic: Traffic) -> None:
        records, status = traffic.records, self.state.streams.status
        since, changed = surges.judge(
            status, self.slots[records], self.batch.time[records], traffic.excess, traffic.is_late, self.muted[records]
        )
        self.show_incidents(records, "surge", since)
        for flow in np.flatnonzero(changed).tolist():
            if math.isnan(since[flow]):
                self.close(records[flow], "surge", "recovered")
            else:
                summary, blamed = surges.describe(traffic, flow, self.profile(records[flow]).name)
                self.open(records[flow], "surge", since[flow], summary=summary, features=blamed)

    def show_incidents(self, records: np.ndarray, kind: Kind, since: np.ndarray) -> None:
        """Put the ids of open incidents on their records. Where two are open, the later call wins."""
        inside = np.flatnonzero(~np.isnan(since))
        incidents = list(zip(self.slots[records[inside]].tolist(), since[inside].tolist(), strict=True))
        profiles, ledger = self.state.streams.profiles, self.state.ledger
        ids = {(slot, time): ledger.incident_id(profiles[slot], kind, time) for slot, time in set(incidents)}
        self.results.incident[records[inside]] = [ids[incident] for incident in incidents]

    def open(self, record: int, kind: Kind, time: float, **details: Any) -> None:
        tags = dict(self.batch.streams[self.batch.stream[record]].tags)
        details |= self.describe(record) | self.results.mode(record)
        report = self.state.ledger.opened(self.profile(record), kind, float(time), tags=tags, **details)
        self.reports.append((record, report))

    def close(self, record: int, kind: Kind, reason: str, **details: Any) -> None:
        details = {"time": float(self.batch.time[record])} | self.describe(record) | details
        self.reports.append((record, self.state.ledger.closed(self.profile(record), kind, reason=reason, **details)))

    def profile(self, record: int) -> Profile:
        return self.state.streams.profiles[self.slots[record]]

    def describe(self, record: int) -> dict[str, Any]:
        batch = self.batch
        origin = batch.origins[batch.origin[record]]
        source = Source(origin.topic, origin.partition, int(batch.offset[record]), int(batch.part[record]))
        return {"score": explain.finite(self.results.score[record]), "source": source}

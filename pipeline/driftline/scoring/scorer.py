"""The core that the worker and `detect` share."""

import math
from collections.abc import Iterable, Iterator
from itertools import groupby

import numpy as np

from driftline.records.batch import Batch
from driftline.records.pack import from_packs
from driftline.records.pack_layout import Pack
from driftline.scoring import explain, silence
from driftline.scoring.entries import Entry, Feedback, ModelPart, Mute, Tick, ViewRequest
from driftline.scoring.events import KINDS, Kind, Report, Source
from driftline.scoring.output import Output
from driftline.scoring.state import State
from driftline.scoring.step import score_batch

_SINCE = {"silence": "silence_since", "unlike-fleet": "unlike_since", "known": "known_since", "surge": "surge_since"}


class Scorer:
    def __init__(self, state: State) -> None:
        self.state = state

    def score_rows(self, batch: Batch) -> Output:
        """The next rows of a file."""
        output = Output()
        score_batch(self.state, batch, output, live=False)
        return output

    def end_file(self) -> Output:
        """Report the streams that stopped before the file did."""
        status = self.state.streams.status
        # One record says nothing of when the file ends: its date may be wrong.
        end = status["last_time"][status["gaps"] > 0].max(initial=-math.inf)
        quiet_s = end - np.fmax(status["last_time"], status["held_time"])
        return self._add(Output(), self._open_silences(quiet_s))

    def apply(self, entries: Iterable[Entry], *, is_silent: bool = False) -> Output:
        """The next entries of the log. Silent or not, they leave the same state."""
        output = Output(is_silent=is_silent)
        for kind, run in groupby(entries, type):
            if kind is Pack:
                batch = from_packs([pack for pack in run if isinstance(pack, Pack)])
                score_batch(self.state, self.state.shared.marks.unseen(batch), output, live=True)
                continue
            for entry in run:
                match entry:
                    case Tick() if self.state.shared.clock.advance(entry):
                        self._add(output, self._pass_time())
                    case Feedback():
                        self._add(output, self._take_feedback(entry))
                    case Mute():
                        self.state.shared.mutes.set(entry)
                    case ViewRequest() if not is_silent:
                        output.views += self.state.views.of_stream(entry.family, entry.stream)
                    case ModelPart():
                        self.state.receive(entry)
        return output

    def restore_incidents(self, published: Iterable[Report]) -> None:
        """Make the open incidents exactly those that users were told of, whatever a replay concluded."""
        replayed, self.state.ledger.open = (
            self.state.ledger.open,
            {report.key: report for report in published},
        )
        for key in replayed.keys() | self.state.ledger.open.keys():
            report = self.state.ledger.open.get(key)
            if key[:2] in self.state.streams.slots:
                self._force(self.state.streams.slots[key[:2]], key[2], report.event.time if report else math.nan)

    def _add(self, output: Output, reports: Iterable[Report]) -> Output:
        """Add events that no record caused."""
        for report in reports:
            output.reports.append(report)
            output.views += () if output.is_silent else self.state.views.of_report(report)
        return output

    def _pass_time(self) -> Iterator[Report]:
        streams = self.state.streams
        quiet_s = self.state.shared.clock.now - streams.status["heard_at"]
        yield from self._open_silences(silence.missed_for(streams.status, self.state.shared.clock))
        expired = (quiet_s > self.state.detection.expire_after) & (streams.status["layout"] >= 0)
        for slot in self._by_name(expired):
            for kind in KINDS:
                yield from self._close(slot, kind, "expired", quiet_s[slot])
            streams.remove(slot)

    def _open_silences(self, quiet_s: np.ndarray) -> Iterator[Report]:
        streams, shared = self.state.streams, self.state.shared
        since = silence.overdue(streams.status, quiet_s)
        for slot in self._by_name(~np.isnan(since)):
            profile, status = streams.profiles[slot], streams.status[slot]
            if not shared.mutes.covers(profile.name, profile.tags, shared.clock.slowest):
                self._force(slot, "silence", since[slot])
                yield self.state.ledger.opened(
                    profile,
                    "silence",
                    float(since[slot]),
                    tags=dict(profile.tags),
                    summary=explain.silence(self._last_time(slot), since[slot]),
                    source=Source(profile.topic, int(status["partition"]), int(status["offset"])),
                )

    def _take_feedback(self, feedback: Feedback) -> Iterator[Report]:
        streams = self.state.streams
        slot = streams.slots.get((feedback.family, feedback.stream))
        if slot is None:
            return
        profile, kind = streams.profiles[slot], feedback.kind
        streams.status["changed"][slot] = True
        names = profile.names = profile.names or {}
        if kind == "outlier":
            layout, row = streams.locate(slot)
            mark = len(names) + 1
            layout.bank.feedback(row, feedback.signature, feedback.real, mark)
            names[str(mark)] = feedback.name
        else:
            names[kind] = feedback.name
        if kind == "silence":
            streams.status["may_stop"][slot] = not feedback.real
        elif kind == "surge":
            streams.status["may_surge"][slot] = not feedback.real
        elif kind == "unlike-fleet" and not feedback.real:
            streams.status["admitted"][slot] = True
        elif kind == "known" and feedback.label:
            others = tuple(label for label in profile.accepted_labels if label != feedback.label)
            profile.accepted_labels = others if feedback.real else (*others, feedback.label)
        report = self.state.ledger.open.get((profile.family, profile.name, kind))
        if not feedback.real and report and report.event.incident == feedback.incident:
            yield from self._close(slot, kind, "expected")

    def _close(self, slot: int, kind: Kind, reason: str, after_s: float = 0.0) -> Iterator[Report]:
        profile = self.state.streams.profiles[slot]
        if report := self.state.ledger.closed(profile, kind, self._last_time(slot) + float(after_s), reason):
            self._force(slot, kind, math.nan)
            yield report

    def _force(self, slot: int, kind: str, opened_at: float) -> None:
        streams = self.state.streams
        streams.status["changed"][slot] = True
        if kind == "outlier":
            layout, row = streams.locate(slot)
            layout.bank.set_incident(row, opened_at)
        else:
            streams.status[_SINCE[kind]][slot] = opened_at

    def _last_time(self, slot: int) -> float:
        status = self.state.streams.status[slot]
        return float(np.fmax(status["last_time"], status["held_time"]))

    def _by_name(self, chosen: np.ndarray) -> list[int]:
        """The chosen slots in an order that survives a restore, which numbers them anew."""
        profiles = self.state.streams.profiles
        return sorted(np.flatnonzero(chosen).tolist(), key=lambda slot: (profiles[slot].family, profiles[slot].name))

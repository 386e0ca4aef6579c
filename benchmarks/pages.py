"""Count the pages of a simulated week, scored by the real detector and judged by notify's real policy.

Both start from nothing, as on a first day. Streams have five kinds of noise, some have a daily pattern,
and all drop out now and then. Beside the healthy ones are 20 streams with one fault each, and 500 hosts
that fail together. A fault adds ten standard deviations to one feature, for one to three hours.
"""

import argparse
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import msgspec
import numpy as np

from driftline.notify.incident import Alert
from driftline.notify.policy import Policy
from driftline.records.batch import Batch, Origin, Stream
from driftline.scoring.events import Event
from driftline.scoring.scorer import Scorer
from driftline.scoring.state import State
from driftline.settings import Detection
from driftline_models.table import Field

START, DAY_S, INTERVAL_S = 1_767_225_600.0, 86400.0, 300.0
STEPS = int(7 * DAY_S / INTERVAL_S)
FIELDS = [Field(name="cpu", is_text=False), Field(name="latency", is_text=False)]
FAULTS, FAULT_SIZE, PAGES_PER_WEEK = 20, 10.0, 5.0
DROPOUTS_PER_WEEK = 0.05  # of each stream; they last about half an hour, and some for hours
STREAMS_AT_ONCE = 250

Window = tuple[float, float]
Gain = tuple[float, str, float]  # an anomalous record's time, incident and score


class Week(msgspec.Struct):
    events: list[Event]
    evidence: list[Gain]
    faults: dict[str, Window]  # by stream, those of the outage included


class Outcome(NamedTuple):
    false_pages: int
    false_on_first_day: int
    fault_delays_s: list[float]  # of the lone faults that paged
    outage_pages: int
    outage_covered: int  # incidents on its largest page


def noise(rng: np.random.Generator, kind: int) -> np.ndarray:
    """(STEPS, n_features) with a standard deviation of 1."""
    values = rng.normal(size=(STEPS, len(FIELDS)))
    if kind == 1:
        values = rng.standard_t(4, values.shape)
    elif kind == 2:
        values = np.exp(0.7 * values)
    elif kind == 3:  # mostly zero
        values = rng.exponential(size=values.shape) * (values > 1.3)
    elif kind == 4:  # autocorrelated
        values = np.stack([np.convolve(column, 0.9 ** np.arange(80))[:STEPS] for column in values.T], axis=1)
    return values / values.std(axis=0)


def simulate(healthy: int, outage: int, seed: int) -> Week:
    rng = np.random.default_rng(seed)
    faults = {}
    for number in range(FAULTS):  # spread out, from the evening of the first day on
        start = START + (0.75 + 6 * (number + rng.uniform(0, 0.5)) / FAULTS) * DAY_S
        faults[f"fault-{number}"] = start, start + rng.uniform(3600, 10800)
    start = START + 3.68 * DAY_S
    faults |= {f"outage-{number}": (start, start + 3600) for number in range(outage)}
    names = [*(f"healthy-{number}" for number in range(healthy)), *faults]
    events, evidence = [], []
    for first in range(0, len(names), STREAMS_AT_ONCE):
        batch = records(rng, names[first : first + STREAMS_AT_ONCE], faults)
        output = Scorer(State(Detection())).score_rows(batch)
        events += [report.event for report in output.reports]
        [results] = output.assignments
        rows = results.anomaly & results.incident.astype(bool)
        evidence += zip(*(each[rows].tolist() for each in (batch.time, results.incident, results.score)), strict=True)
    return Week(sorted(events, key=lambda event: event.time), evidence, faults)


def records(rng: np.random.Generator, names: Sequence[str], faults: dict[str, Window]) -> Batch:
    all_times, all_values = [], []
    for number, name in enumerate(names):
        times = START + INTERVAL_S * (np.arange(STEPS) + rng.random())
        values = noise(rng, number % 5)
        if number % 3 == 0 and number % 5 != 3:
            values += rng.uniform(0.5, 2) * np.sin(2 * np.pi * (times / DAY_S + rng.random()))[:, None]
        is_sent = np.ones(STEPS, bool)
        if name in faults:
            values[(faults[name][0] <= times) & (times < faults[name][1]), 1] += FAULT_SIZE * values[:, 1].std()
        elif rng.random() < DROPOUTS_PER_WEEK:
            first = rng.integers(STEPS)
            is_sent[first : first + round(rng.lognormal(np.log(6), 0.6))] = False
        all_times.append(times[is_sent])
        all_values.append(values[is_sent] * 10 ** rng.uniform(-2, 4))
    stream = np.repeat(np.arange(len(names), dtype=np.int32), [len(times) for times in all_times])
    zeros = np.zeros(len(stream), np.int32)
    return Batch(
        origins=[Origin("simulated")],
        streams=[Stream("simulated", name) for name in names],
        fields=FIELDS,
        texts=[],
        origin=zeros,
        offset=np.arange(len(stream)),
        part=zeros - 1,
        stream=stream,
        time=np.concatenate(all_times),
        label=zeros - 1,
        width=zeros + len(FIELDS),
        field=np.tile(np.arange(len(FIELDS), dtype=np.int32), len(stream)),
        value=np.concatenate(all_values).ravel(),
    )


def live(
    policy: Policy, events: Sequence[Event], days: float = 7, evidence: Sequence[Gain] = ()
) -> Iterator[tuple[float, Alert]]:
    """The alerts, each with its time, when every event is published as it happens."""
    arrivals: dict[int, list[tuple[float, Event]]] = defaultdict(list)
    for event in events:
        arrivals[int((event.time - START) // 5) + 1].append((event.time, event))
    gains: dict[int, dict[str, float]] = defaultdict(dict)
    for at, incident, score in evidence:
        gains[int((at - START) // 5) + 1][incident] = score
    # Every five seconds around an event, and otherwise every minute.
    for step in sorted({*arrivals, *gains, *(step + 1 for step in arrivals), *range(0, int(days * DAY_S / 5), 12)}):
        now = START + 5 * step
        yield from ((now, alert) for alert in policy.step(arrivals.get(step, ()), now, now, gains.get(step, {})))


def judge(week: Week) -> Outcome:
    policy = Policy(PAGES_PER_WEEK, START)
    paged_at: dict[str | None, float] = {}
    for now, alert in live(policy, week.events, evidence=week.evidence):
        if alert.severity == "page":
            paged_at.setdefault(alert.event.incident, now)
    delays: dict[str, float] = {}
    true_pages, outage = set(), defaultdict(int)
    for event in week.events:
        start, end = week.faults.get(event.stream, (0.0, 0.0))
        page = policy.incidents[event.incident].page
        if event.state == "opened" and start <= event.time < end + INTERVAL_S and page:
            true_pages.add(page)
            if event.stream.startswith("outage"):
                outage[page] += 1
            else:
                delays.setdefault(event.stream, max(paged_at[page], event.time) - start)
    false = [at for page, at in paged_at.items() if page not in true_pages]
    early = sum(at < START + DAY_S for at in false)
    return Outcome(len(false), early, list(delays.values()), len(outage), max(outage.values(), default=0))


def among(week: Week, healthy: int, *others: str) -> Week:
    """The week of so many healthy streams, and of those whose names begin with one of `others`."""
    names = {f"healthy-{number}" for number in range(healthy)}
    events = [event for event in week.events if event.stream in names or event.stream.startswith(others)]
    incidents = {event.incident for event in events}
    return Week(events, [gain for gain in week.evidence if gain[1] in incidents], week.faults)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--streams", type=int, default=10_000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--cache", type=Path, help="keep the detector's events in this file, and use them again")
    given = parser.parse_args()
    if given.cache and given.cache.exists():
        week = msgspec.json.decode(given.cache.read_bytes(), type=Week)
    else:
        week = simulate(given.streams, 500, given.seed)
        print(f"Simulated and scored in {time.process_time():.0f} s of CPU.")
        if given.cache:
            given.cache.write_bytes(msgspec.json.encode(week))

    print(f"The budget is {PAGES_PER_WEEK:g} false pages a week.")
    for size in sorted({given.streams, *(size for size in (10, 100, 1000, 10_000) if size < given.streams)}):
        healthy = among(week, size)
        opened = [event.kind for event in healthy.events if event.state == "opened"]
        calm, lone, outage = judge(healthy), judge(among(week, size, "fault")), judge(among(week, size, "outage"))
        print(
            f"{size:,} healthy streams have {len(opened):,} incidents, {opened.count('silence'):,} of them silence\n"
            f"  alone:       {calm.false_pages} pages, {calm.false_on_first_day} of them on the first day\n"
            f"  with faults: {len(lone.fault_delays_s)} of {FAULTS} page, after a median of "
            f"{np.median(lone.fault_delays_s or np.nan) / 60:.0f} min, beside {lone.false_pages} false pages\n"
            f"  with outage: {outage.outage_pages} page(s), the largest for {outage.outage_covered} incidents"
        )


if __name__ == "__main__":
    main()

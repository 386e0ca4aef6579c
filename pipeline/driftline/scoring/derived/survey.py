"""What becomes of each field, and why, found by putting a sample through the real thing."""

from collections import Counter, defaultdict
from typing import NamedTuple

import numpy as np

from driftline.records.batch import Batch, split_by
from driftline.records.roles import Role, unmark
from driftline.scoring.derived import series
from driftline.scoring.derived.core import Alone
from driftline.scoring.derived.plan import plan_for

LEAST_TEXTS = 20  # before a text field can be called an id


class Verdict(NamedTuple):
    use: str  # "number", "rate", "mean", "category", "flow" or "left out"
    why: str


_BY_ROLE = {
    Role.GAUGE: Verdict("number", "a gauge, by the format or a setting"),
    Role.COUNTER: Verdict("rate", "a counter, by the format or a setting"),
    Role.SUM: Verdict("mean", "a histogram's sum, over its count"),
    Role.DESTINATION: Verdict("flow", "gives each source's recent connections and destinations"),
    Role.PORT: Verdict("flow", "gives each source's recent ports"),
    Role.FAILED: Verdict("flow", "gives each source's recent share of failures"),
    Role.PEER: Verdict("left out", "an address; it shows that the stream is traffic, which may stop"),
}
_BY_KIND = {
    series.GAUGE: Verdict("number", "falls at times, or is negative"),
    series.UNDECIDED: Verdict("number", "has not fallen yet; it becomes a rate if it keeps rising"),
    series.RUNNING_TOTAL: Verdict("rate", "only rises, restarts aside"),
    series.SEQUENCE: Verdict("left out", "rises by 1 with every record, like a sequence number"),
    series.IDENTIFIER: Verdict("left out", "named like an identifier"),
    series.TIMESTAMP: Verdict("left out", "stays near the record's time, like a timestamp"),
}
_AMOUNT = Verdict("flow", "gives each source's recent total")
_NO_VALUES = Verdict("left out", "has no values")


def verdicts(sample: Batch) -> dict[tuple[str, str], Verdict]:
    """By family and plain name. Where a family's streams differ, the commonest verdict stands."""
    families = sorted({stream.family for stream in sample.streams})
    family_of = np.array([families.index(stream.family) for stream in sample.streams], int)
    found: dict[tuple[str, str], Verdict] = {}
    for family, records in split_by(family_of[sample.stream], np.arange(sample.size)) if sample.size else ():
        found |= {(families[family], name): verdict for name, verdict in _judge_family(sample.take(records)).items()}
    return found


def _judge_family(batch: Batch) -> dict[str, Verdict]:
    alone, keys, found = Alone(), plan_for(tuple(batch.fields)).key.tolist(), {}
    alone.apply(batch)
    known = np.concatenate([alone.derived.counters.of_stream(slot) for slot in alone.streams.profiles])
    kinds = np.where((known["kind"] == series.UNDECIDED) & (known["doubts"] > 0), series.GAUGE, known["kind"])
    votes: dict[int, Counter[int]] = defaultdict(Counter)
    for key, kind in zip(known["key"].tolist(), kinds.tolist(), strict=True):
        votes[key][kind] += 1
    by_field = split_by(batch.field, batch.value) if len(batch.value) else ()
    # A name may hold numbers in some records and text in others. The commoner comes last, and stands.
    for code, values in sorted(by_field, key=lambda pair: len(pair[1])):
        name, role, _ = unmark(batch.fields[code].name)
        if role is Role.GAUGE and votes[keys[code]]:
            found[name] = _AMOUNT
        elif role:
            found[name] = _BY_ROLE[role]
        elif batch.fields[code].is_text:
            found[name] = _judge_text(values[~np.isnan(values)])
        else:
            found[name] = _BY_KIND[votes[keys[code]].most_common(1)[0][0]] if votes[keys[code]] else _NO_VALUES
    return dict(sorted(found.items()))


def _judge_text(codes: np.ndarray) -> Verdict:
    distinct = len(np.unique(codes))
    if len(codes) >= LEAST_TEXTS and 2 * distinct > len(codes):
        return Verdict("left out", f"{distinct:,} values in {len(codes):,} records: an id or free text is no evidence")
    return Verdict("category", f"text with {distinct:,} value{'s' * (distinct != 1)}")

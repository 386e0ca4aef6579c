from collections import Counter
from functools import cache

import msgspec
import numpy as np

from driftline.records.tables import to_table
from driftline.scoring import fleet as fleet_module
from driftline.scoring import history, stored
from driftline.scoring.fleet import model_parts
from driftline.settings import Reading
from driftline_models.ghsog import train
from tests.support.telemetry import START, Log, fleet, to_batch


def shifted(rows, **shifts):
    return [row | {name: row[name] + shift for name, shift in shifts.items()} for row in rows]


@cache
def model_bytes():
    healthy = fleet(faults=False, seed=5)
    swapping = shifted(fleet(hosts=1, faults=False, seed=6), m1=25)
    batch = to_batch(healthy + swapping)
    labels = ["healthy"] * len(healthy) + ["swapping"] * len(swapping)
    return train(to_table(batch, batch.fields), labels).to_bytes()


def switch_to_model(log, version=1):
    return log.apply(*model_parts("input", version, model_bytes()))


def history_keys(log):
    return [history.SampleKey(*msgspec.json.decode(key)) for key, _ in log.samples]


def test_records_carry_their_mode_from_the_last_part_of_a_model_on(monkeypatch):
    monkeypatch.setattr(fleet_module, "PART_BYTES", 500)
    *early, last = model_parts("input", 7, model_bytes())
    rows = fleet(hosts=1, steps=400)
    log = Log().apply(*early).send(rows[:10]).apply(last).send(rows[10:])

    assert early
    assert "path" not in log.assignments[9]
    assert [log.assignments[10][name] for name in ("label", "novel", "model")] == ["healthy", False, 7]
    assert [log.opened("outlier")[0][name] for name in ("novel", "model")] == [True, 7]


def test_a_host_that_is_broken_from_the_start_is_reported_once_and_kept_out_of_history():
    broken = shifted(fleet(hosts=1, faults=False, prefix="new"), m2=50)
    log = switch_to_model(Log()).send(broken).send(fleet(hosts=1, faults=False))

    [event] = log.events
    assert (event["kind"], event["stream"], event["features"][0]["name"]) == ("unlike-fleet", "new-0", "m2")
    assert log.assignments[399]["incident"] == event["incident"]
    assert {key.stream for key in history_keys(log)} == {"web-0"}

    log.send(fleet(hosts=1, faults=False, prefix="new", start=START + 400 * 60))
    assert [e["state"] for e in log.events if e["kind"] == "unlike-fleet"] == ["opened", "closed"]
    assert {key.stream for key in history_keys(log)} == {"web-0", "new-0"}


def test_a_mode_with_a_bad_label_opens_a_known_incident():
    rows = fleet(hosts=1, steps=100, faults=False)
    rows[20:21], rows[50:70] = shifted(rows[20:21], m1=25), shifted(rows[50:70], m1=25)

    assert not switch_to_model(Log()).send(rows).opened("known")
    log = switch_to_model(Log(bad_label=("swapping",))).send(rows)
    opened, closed = (event for event in log.events if event["kind"] == "known")
    assert (opened["time"], opened["label"]) == (START + 52 * 60, "swapping")
    assert closed["state"] == "closed"


def test_history_is_bounded_and_spread_over_the_streams_past():
    log = Log().send(fleet(hosts=1, steps=20_000, faults=False))
    kept = [stored.decode(value, history.Sample) for value in dict(log.samples).values()]
    quarters = Counter(int((sample.time - START) / 60 // 5000) for sample in kept if not sample.marked)

    assert 0.9 * history.SLOTS < quarters.total() <= history.SLOTS
    assert min(quarters[quarter] for quarter in range(4)) > history.SLOTS / 8
    assert len(log.samples) < 2000


def test_records_inside_incidents_are_marked():
    samples = [stored.decode(value, history.Sample) for _, value in Log().send(fleet(hosts=20)).samples]
    faulty = [sample for sample in samples if np.frombuffer(sample.numbers)[0] > 30]
    assert faulty
    assert all(sample.marked for sample in faulty)


def test_a_sample_holds_its_records_numbers_and_the_texts_that_it_has():
    rows = [row | ({"state": "up"} if n % 2 else {}) for n, row in enumerate(fleet(hosts=1, steps=99), 1)]
    only_text = [{"time": row["time"], "host": "other", "state": "idle"} for row in rows]
    by_key = {(row["host"], row["time"]): row for row in rows + only_text}
    log = Log().send(rows + only_text)
    for key, (_, value) in zip(history_keys(log), log.samples, strict=True):
        sample = stored.decode(value, history.Sample)
        found = dict(zip(sample.names, np.frombuffer(sample.numbers), strict=True)) | sample.texts
        assert found | {"host": key.stream, "time": sample.time} == by_key[key.stream, sample.time]
    assert {key.stream for key in history_keys(log)} == {"web-0", "other"}


def test_a_rare_label_survives_the_sampling():
    rows = [row | {"mode": "usual"} for row in fleet(hosts=1, steps=5000, faults=False)]
    for step in 10, 2000, 4000:
        rows[step]["mode"] = "rare"
    log = Log(Reading(key=("host",), label="mode")).send(rows)
    assert Counter(key.stratum for key in set(history_keys(log))) == {"usual": history.SLOTS, "rare": 3}

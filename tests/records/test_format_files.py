import gzip
import io
import json
import sys
from datetime import UTC, datetime
from decimal import Decimal
from pathlib import Path

import pyarrow as pa
import pytest

from driftline.errors import DriftlineError
from driftline.records.files import blocks, lines
from driftline.records.messages import Decoder
from driftline.settings import Reading
from tests.records import samples
from tests.records.plain import decode_one, fetch, read, records, replay
from tests.records.samples import MESSAGES, T, as_file, parquet, telegraf


def decoded(*values):
    return records(Decoder(Reading()).decode(fetch(values))[0])


@pytest.mark.parametrize("store", [bytes, gzip.compress], ids=["plain", "gzip"])
@pytest.mark.parametrize("name", MESSAGES)
def test_a_file_its_messages_and_its_replay_give_the_same(save, name, store):
    path = save(store(as_file(name)))
    assert read(path) == (decoded(*[MESSAGES[name]] * 2), []) == replay(path, Reading(), Reading())


def test_a_zeek_log_gives_what_its_json_does(save):
    path = save(samples.ZEEK_TSV + "1\t2\n" + samples.ZEEK_TSV)
    found, bad_rows = read(path)
    assert found == decoded(samples.ZEEK, samples.ZEEK)
    assert bad_rows == [(9, "the log has 12 fields, and this row 2")]
    assert replay(path, Reading(), Reading()) == (found, bad_rows)


def test_a_table_with_a_known_format_is_recognised(save):
    record = {name: value for name, value in samples.ZEEK.items() if name != "tunnel_parents"}
    path = save(",".join(record) + "\n" + ",".join(map(str, record.values())) + "\n")
    assert read(path) == (decoded(samples.ZEEK), [])


def test_line_protocol_with_no_time_goes_by_its_row(save):
    found, bad_rows = read(save("# DML\nm a=1\nm a=\nm a=3\n"))
    assert ([record.time for record in found], [bad.line for bad in bad_rows]) == ([0, 2], [3])


@pytest.mark.parametrize("option", ["key", "time", "tag", "ignore", "counter", "label"])
def test_any_mistyped_option_is_an_error_in_a_format_too(save, option):
    path = save(as_file("telegraf-json"))
    with pytest.raises(DriftlineError, match=f"--{option} 'usde' is not a field.*used"):
        read(path, **{option: "usde" if option in ("time", "label") else ("usde",)})
    assert read(path, **{option: "used" if option in ("time", "label") else ("fields.used",)})[0]


@pytest.mark.parametrize("size", [7, 1000])
@pytest.mark.parametrize(
    "write",
    [
        json.dumps,
        lambda rows: json.dumps(rows, indent=2),
        lambda rows: "".join(json.dumps(row, indent=1) for row in rows),
    ],
)
def test_json_may_be_one_array_or_indented(save, monkeypatch, write, size):
    monkeypatch.setattr(lines, "BLOCK_CHARACTERS", size)
    monkeypatch.setattr(blocks, "BLOCK_CHARACTERS", size)
    rows = [telegraf(time=T + n, note="a ] b", n=n) for n in range(3)]
    assert read(save(write(rows))) == (decoded(*rows), [])


def test_parquet_gives_what_the_same_records_give_in_json(save):
    rows = [
        {"time": "2026-01-01T00:00:00.5Z", "id": 2**60 + 1, "load": 1.5, "disk": {"io": [1, 2]}, "by": {"a": 4}},
        {"time": "2026-01-01T00:00:01Z", "id": 7, "price": 2.25, "disk": {"io": [3]}, "state": "up", "ok": True},
    ]
    content = parquet(
        time=pa.array([datetime.fromisoformat(row["time"]) for row in rows], pa.timestamp("ns", "Asia/Tokyo")),
        id=[row["id"] for row in rows],
        load=[1.5, None],
        price=[None, Decimal("2.25")],
        disk=[row["disk"] for row in rows],
        by=pa.array([[("a", 4)], None], pa.map_(pa.string(), pa.int64())),
        state=pa.array([None, "up"]).dictionary_encode(),
        ok=[None, True],
        __index_level_0__=[5, 9],
    )
    expected = read(save("\n".join(map(json.dumps, rows))), key=("id",))
    assert read(save(content), key=("id",)) == expected == replay(save(content), Reading(key=("id",)), Reading())


def test_a_parquet_time_with_no_zone_is_in_the_given_one(save):
    [record], _ = read(save(parquet(time=[datetime(2026, 1, 1, 1)], a=[1])), timezone="Europe/Paris")
    assert record.time == datetime(2026, 1, 1, tzinfo=UTC).timestamp()


def test_parquet_may_be_gzipped_on_standard_input(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(gzip.compress(parquet(a=list(range(120_000)))))))
    found, _ = read(Path("-"))
    assert [(record.time, record.cells) for record in found] == [(n, [("a", n)]) for n in range(120_000)]


def test_a_parquet_file_that_is_cut_short_is_refused(save):
    with pytest.raises(DriftlineError, match="Parquet data is damaged"):
        read(save(parquet(a=[1, 2])[:-20]))


@pytest.mark.parametrize(("order", "month", "day"), [("day-first", 2, 1), ("month-first", 1, 2)])
def test_the_order_of_day_and_month_can_be_given(save, order, month, day):
    expected = datetime(2024, month, day, tzinfo=UTC).timestamp()
    assert read(save("date,a\n01/02/2024,1\n"), date_order=order)[0][0].time == expected
    assert decode_one({"date": "01/02/2024"}, date_order=order).time == expected

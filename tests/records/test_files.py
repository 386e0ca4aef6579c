import csv
import gzip
import io
import json
import subprocess
import sys
import tracemalloc
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from driftline.errors import DriftlineError
from driftline.records.files import blocks, read_file
from driftline.settings import Reading
from tests.records.plain import Record, read, replay
from tests.records.strategies import AWKWARD, TIMES, documents, quick, readings

HEADER = "time,host,cpu,bytes\n"
BODY = "2024-01-02 10:00:00,a,0.5,1234\n2024-01-13 10:00:00,b,-1.25,7\n"
CLEAN = HEADER + BODY
EXPECTED = [
    Record("a", (("host", "a"),), 1704189600, None, [("bytes", 1234), ("cpu", 0.5)]),
    Record("b", (("host", "b"),), 1705140000, None, [("bytes", 7), ("cpu", -1.25)]),
]
JSON_LINES = (
    '{"time": "2024-01-02T10:00:00Z", "host": "a", "cpu": 0.5, "bytes": 1234}\n'
    '{"bytes": "7", "cpu": -1.25, "host": "b", "time": 1705140000000}\n'
)
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")


def with_dates(first, second):
    return CLEAN.replace("2024-01-02", first).replace("2024-01-13", second)


SAVED = {
    "clean": CLEAN,
    "gzip": gzip.compress(CLEAN.encode()),
    "byte-order mark and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "CR and no last line end": CLEAN.replace("\n", "\r").strip(),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "spaces after commas": CLEAN.replace(",", ", "),
    "all quoted": '"' + CLEAN.replace(",", '","').replace("\n", '"\n"')[:-1],
    "Excel's hint": "sep=;\n" + CLEAN.replace(",", ";"),
    "capitals": HEADER.replace("time,host", "TIME,Host") + BODY,
    "empty rows": "\n" + CLEAN.replace("1234\n", "1234\n  \n,,,\n") + "\n,,,\n",
    "empty last column": CLEAN.replace("\n", ",\n"),
    "separator after data only": HEADER + BODY.replace("\n", ",\n"),
    "title": "Load, by host\n\n" + CLEAN,
    "export details": "Report,,,\nDate,2024-02-01,,\nRows,2,,\n" + CLEAN,
    "comments": "# made by\n# a script\n# " + CLEAN,
    "group names": ",,load,load\n" + CLEAN,
    "units": HEADER + ",,%,B\n" + BODY,
    "dashes for units": HEADER + ",,-,-\n" + BODY,
    "header again": CLEAN.replace("1234\n", "1234\n" + HEADER),
    "pandas row numbers": "".join(f"{n},{line}\n" for n, line in zip(["", 0, 1], CLEAN.splitlines(), strict=True)),
    "unnamed time": CLEAN.removeprefix("time"),
    "date and time apart": "Date," + CLEAN.replace(" ", ","),
    "day first": with_dates("02/01/2024", "13/01/2024"),
    "month first": with_dates("1/2/24", "1/13/24"),
    "compact dates": with_dates("20240102", "20240113").replace(" 10:00:00", "100000"),
    "decimal commas": EUROPEAN,
    "thousands points": EUROPEAN.replace("1234", "1.234"),
    "thousands spaces": EUROPEAN.replace("1234", "1\xa0234,0"),
    "thousands commas": CLEAN.replace("1234", '"1,234"'),
    "accountants' minus": CLEAN.replace("-1.25", "(1.25)"),
    "JSON Lines": JSON_LINES,
    "JSON Lines, untidy": gzip.compress(("\ufeff" + JSON_LINES.replace("\n", "\r\n \r\n")).encode()),
}


@pytest.mark.parametrize("form", SAVED)
def test_a_file_as_people_save_it_reads_and_replays_like_a_clean_one(save, form):
    path, reading = save(SAVED[form]), Reading(key=("host",))
    assert read(path, key=("host",)) == (EXPECTED, [])
    assert replay(path, reading, reading) == (EXPECTED, [])


@pytest.mark.parametrize("form", ["gzip", "JSON Lines"])
def test_standard_input_is_read_like_a_file(save, monkeypatch, form):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(save(SAVED[form]).read_bytes())))
    assert read(Path("-"), key=("host",)) == (EXPECTED, [])


def test_with_no_header_columns_are_numbered_and_the_clock_is_the_row(save):
    assert read(save("5,up\n6,down\n"))[0] == [
        Record("all", (), 0, None, [("0", 5), ("1", "up")]),
        Record("all", (), 1, None, [("0", 6), ("1", "down")]),
    ]


def test_the_table_may_start_after_a_whole_block_of_empty_lines(save):
    assert read(save("\n" * blocks.BLOCK_CHARACTERS + CLEAN), key=("host",)) == (EXPECTED, [])


def test_repeated_names_are_numbered(save):
    assert read(save("a,a,a#2,a\n1,2,3,4\n"))[0][0].cells == [("a", 1), ("a#2", 3), ("a#3", 2), ("a#4", 4)]


def test_a_row_with_only_a_time_is_a_record_with_no_cells(save):
    assert [record.cells for record in read(save("time,a,b\n1,,\n2,3,\n"))[0]] == [[], [("a", 3)]]


def test_keys_and_labels_are_kept_as_written(save):
    [record], _ = read(save("id,y,a\n007,1.0,2\n"), key=("id",), label="y")
    assert (record.stream, record.label) == ("007", "1.0")


@pytest.mark.parametrize(
    ("row", "reason"),
    [
        ("3,x", "3 columns, and this row has 2"),
        ("3,x,1,1", "3 columns, and this row has 4"),
        ('3,"x,1', "quote"),
        ("Total,x,1", "the time 'Total'"),
        (",x,1", "no time"),
        ('3,x,"1,234"', "decimals or thousands"),
        ("3,x," + "1" * 5_000_000, "longer than"),
    ],
    ids=lambda text: text[:20],
)
def test_a_bad_csv_row_is_reported_by_line_and_the_rest_are_read(save, row, reason):
    found, bad_rows = read(save(f'time,note,a\n1,"two\nlines",1\n\n{row}\n4,y,1\n5,y,1\n6,y,1\n'))
    assert [record.time for record in found] == [1, 4, 5, 6]
    assert [bad.line for bad in bad_rows] == [5]
    assert reason in bad_rows[0].reason


def test_a_bad_json_line_is_reported_by_line_and_the_rest_are_read(save):
    found, bad_rows = read(save('{"a": 1}\n\n{"a": \n{"a": "' + "x" * 5_000_000 + '"}\n{"a": 2}\n'))
    assert [record.cells for record in found] == [[("a", 1)], [("a", 2)]]
    assert [bad.line for bad in bad_rows] == [3, 4]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (with_dates("01/02/2024", "01/03/2024"), "day or the month first"),
        ("time,a\n45293.5,1\n45293.6,2\n", "spreadsheet's days"),
        ("value\n1,5\n2,5\n3,5\n", "does not name the 2 columns"),
        ("Dear reader\nthis is prose\n", "neither JSON Lines nor a table"),
        ('[{"a": 1},\n{"a": }]', "JSON from line 2 on is not valid"),
        (CLEAN.encode("utf-16"), "UTF-16"),
        (gzip.compress(CLEAN.encode())[:-12], "cut short"),
        ("1," * 2000 + "1\n", "2,001 columns"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "bytes",
)
def test_a_file_that_is_unclear_is_refused_with_the_cause(save, content, cause):
    with pytest.raises(DriftlineError, match=cause):
        read(save(content))


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(DriftlineError, match=r"gone\.csv: No such file"):
        read(tmp_path / "gone.csv")


@pytest.mark.parametrize("content", [CLEAN, JSON_LINES], ids=["csv", "json"])
@pytest.mark.parametrize("option", ["key", "tag", "ignore", "time", "label"])
def test_a_mistyped_option_lists_the_fields(save, content, option):
    with pytest.raises(DriftlineError, match=f"--{option} 'hots' is not a field.*: time, host, cpu, bytes"):
        read(save(content), **{option: "hots" if option in ("time", "label") else ("hots",)})


def test_an_optional_json_field_may_first_come_late(save, monkeypatch):
    monkeypatch.setattr(blocks, "BLOCK_CHARACTERS", 50)
    found, _ = read(save('{"a": 1}\n' * 50 + '{"a": 1, "debug": {"n": 2}}\n'), ignore=("debug",))
    assert [record.cells for record in found] == [[("a", 1)]] * 51


def test_the_order_of_day_and_month_may_show_only_far_into_the_file(save, monkeypatch):
    monkeypatch.setattr(blocks, "BLOCK_CHARACTERS", 50)
    found, _ = read(save("date,a\n" + "".join(f"1/{day}/1970,1\n" * 9 for day in range(1, 14))))
    assert [record.time for record in found] == [day * 86400 for day in range(13) for _ in range(9)]


@pytest.mark.parametrize("size", range(60, 75))
def test_where_blocks_are_cut_changes_nothing(save, monkeypatch, size):
    path = save("a,note\n" + "1,x\n" * 15 + '2,"two\n\nlines"\n3\n\n4,"open\n5,y\n' * 5)
    whole = read(path)
    monkeypatch.setattr(blocks, "BLOCK_CHARACTERS", size)
    assert read(path) == whole


def test_progress_ends_at_the_stored_size_and_memory_does_not_grow(save, monkeypatch):
    monkeypatch.setattr(blocks, "BLOCK_CHARACTERS", 4_000)
    peaks = []
    for n_rows in (5_000, 50_000):
        path = save(gzip.compress(b"time,a\n" + b"".join(b"%d,1.5\n" % n for n in range(n_rows))))
        tracemalloc.start()
        positions = [chunk.bytes_read for chunk in read_file(path, Reading())]
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
        assert positions == sorted(positions) and positions[-1] == path.stat().st_size
    assert peaks[1] < 1.5 * peaks[0]


def test_a_row_too_long_to_send_is_reported_by_replay(save):
    path = save("a,b\n1,2\n3," + "\x01" * 200_000 + "\n5,6\n")
    found, bad_rows = replay(path, Reading(), Reading())
    assert ([record.time for record in found], [bad.line for bad in bad_rows]) == ([0, 2], [3])


def test_only_the_worker_may_know_the_key(save):
    assert replay(save(CLEAN), Reading(), Reading(key=("host",)))[0] == EXPECTED


def test_reading_loads_neither_numba_nor_kafka():
    code = "import sys, driftline.records.files, driftline.records.messages; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert {"numba", "aiokafka", "faust"}.isdisjoint(loaded.split())


@st.composite
def csv_files(draw):
    cells = st.sampled_from([*AWKWARD, "1,5", "1,234", "(2)", 'a"b', "a\nb"]) | st.floats()
    times = st.sampled_from([*TIMES, "13/01/2024", "02/01/2024"])
    rows = draw(st.lists(st.tuples(times, cells, cells, cells, st.floats()), min_size=1, max_size=6))
    text = io.StringIO()
    header = [draw(st.sampled_from(["time", "Time", "b"])), "h", "a", "y", "x"]
    csv.writer(text, delimiter=draw(st.sampled_from(",;\t"))).writerows([header, *rows])
    return text.getvalue()


json_files = st.lists(documents.map(json.dumps), max_size=6).map(
    lambda lines: "\n".join(['{"h": 1, "a": 2, "y": 3}', *lines])
)


@quick
@given(csv_files() | json_files, readings)
def test_replay_equals_reading_the_file(save, content, reading):
    path = save(content)
    try:
        expected = read(path, **vars(reading))
    except DriftlineError:
        with pytest.raises(DriftlineError):
            replay(path, reading, reading)
        return
    assert replay(path, reading, reading) == expected
    assert replay(path, reading, replace(reading, key=(), tag=(), ignore=())) == expected


@quick
@given(st.sampled_from(list(SAVED.values())), st.data())
def test_a_damaged_file_is_read_or_refused_but_never_crashes(save, content, data):
    content = content if isinstance(content, bytes) else content.encode()
    insertions = st.binary(max_size=2) | st.sampled_from([b'"', b"\n", b",", b";", b"#", b"{", b"sep="])
    for _ in range(data.draw(st.integers(1, 4))):
        at = data.draw(st.integers(0, len(content)))
        content = content[:at] + data.draw(insertions) + content[at + data.draw(st.integers(0, 40)) :]
    with suppress(DriftlineError):
        assert replay(save(content), Reading(), Reading()) == read(save(content))


def test_units_within_cells_are_read_and_scaled(save):
    found, _ = read(save("wait,used,size,heat,net\n900 ms,45.5%,1.5 KiB,-3 °C,5G\n1.5 s,7%,2 kB,21.5°C,4 lanes\n"))
    assert [dict(record.cells) for record in found] == [
        {"wait": 0.9, "used": 45.5, "size": 1536, "heat": -3, "net": "5G"},
        {"wait": 1.5, "used": 7, "size": 2000, "heat": 21.5, "net": "4 lanes"},
    ]

import json
import math
from datetime import UTC, datetime

import msgpack
import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from driftline.errors import DriftlineError
from driftline.records import limits
from driftline.records.messages import Decoder
from driftline.records.pack import to_packs
from driftline.records.parsing import learner, recogniser
from driftline.settings import Reading
from tests.records.plain import KAFKA_TIME, Record, decode_one, fetch, records
from tests.records.strategies import documents, quick, readings

NESTED = {"host": "web-7", "time": 1767225600, "disk": {"io": [1, 2.5], "state": "ok"}}


@pytest.mark.parametrize("message", [NESTED, msgpack.packb(NESTED)], ids=["json", "msgpack"])
def test_nested_fields_get_dotted_names(message):
    cells = [("disk.io.0", 1.0), ("disk.io.1", 2.5), ("disk.state", "ok")]
    assert decode_one(message, key=("host",)) == Record("web-7", (("host", "web-7"),), 1767225600, None, cells)


@pytest.mark.parametrize("message", [[4, None, 0.5], msgpack.packb([4, None, 0.5])], ids=["json", "msgpack"])
def test_a_bare_array_takes_its_stream_and_time_from_kafka(message):
    assert decode_one(message, b"pump") == Record("pump", (), KAFKA_TIME, None, [("0", 4.0), ("2", 0.5)])


@pytest.mark.parametrize("value", [None, math.nan, math.inf, 10**400, "", " ", "NaN", "+Inf", "n/a", "#DIV/0!"])
def test_a_missing_value_gives_no_cell(value):
    assert decode_one({"a": value, "b": 1}).cells == [("b", 1.0)]


@pytest.mark.parametrize(
    ("value", "cell"),
    [
        (True, 1.0),
        ("FALSE", 0.0),
        (" 1e3 ", 1000.0),
        ("−2", -2.0),
        (2**64, 2.0**64),
        (1e308, 1e308),
        (" up ", "up"),
        ("e\u0301", "é"),
        ("é" * 80, "é" * 50),
        ("\ud800", "?"),
    ],
)
def test_a_value_is_a_number_if_it_can_be_and_otherwise_text(value, cell):
    assert decode_one({"a": value}).cells == [("a", cell)]


def test_nan_within_text_is_left_alone():
    batch, _ = Decoder(Reading()).decode(fetch([{"a": math.nan, "b": "x"}, {"a": math.nan, "b": "a NaN"}]))
    assert [record.cells for record in records(batch)] == [[("b", "x")], [("b", "a NaN")]]


def test_invalid_utf8_is_replaced():
    assert decode_one(b'{"a": "caf\xe9"}').cells == [("a", "caf\ufffd")]


def test_a_binary_kafka_key_names_its_stream_in_hexadecimal():
    names = [decode_one([1], key).stream for key in (b"\0\1", b"\1\0", b"\xff", b"", None)]
    assert names == ["0x0001", "0x0100", "0xff", "all", "all"]


def test_msgpack_timestamps_and_binary_are_read():
    message = msgpack.packb({"time": datetime(2026, 1, 1, tzinfo=UTC), "a": b"up"}, datetime=True)
    assert decode_one(message) == Record("all", (), 1767225600, None, [("a", "up")])


def test_a_key_is_the_same_as_a_number_or_as_text():
    batch, _ = Decoder(Reading(key=("id",))).decode(fetch([{"id": value} for value in (7, "7", 7.0, 1, True)]))
    assert [record.stream for record in records(batch)] == ["7", "7", "7", "1", "true"]


def test_several_keys_join_unambiguously():
    pairs = [("a", "b"), ("a|b", ""), ("a", "b|"), ("a\\", "b"), ("", "a|b"), ("a|", "b"), ("a", "|b")]
    names = [decode_one({"x": x, "y": y}, key=("x", "y")).stream for x, y in pairs]
    assert names[0] == "a|b"
    assert len(set(names)) == len(pairs)


def test_only_fields_with_no_other_role_are_features():
    message = {"meta": {"host": "a", "pid": 4}, "metal": 1, "team": "db", "at": 5, "y": "1.0", "time": 0.3}
    record = decode_one(message, key=("meta.host",), tag=("team",), ignore=("meta",), time="at", label="y")
    assert record == Record("a", (("meta.host", "a"), ("team", "db")), 5, "1.0", [("metal", 1), ("time", 0.3)])


def test_a_blank_label_is_no_label():
    assert decode_one({"y": " ", "a": 1}, label="y").label is None


@pytest.mark.parametrize(
    ("message", "reading", "reason"),
    [
        (b"", {}, "not valid JSON"),
        (b'{"a": 1', {}, "not valid JSON"),
        (b"\x82\xa1a", {}, "not valid msgpack"),
        (b"42", {}, "a lone value"),
        ([{"a": 1}, 2], {}, "objects among other values"),
        (b"\0\0\0\0\x07\x02hi", {}, "schema registry (schema id 7)"),
        (msgpack.packb({1: 2}), {}, "name is not text"),
        (msgpack.packb({"a": msgpack.ExtType(5, b"")}), {}, "extension type"),
        ({"a.b": 1, "a": {"b": 2}}, {}, "'a.b' comes twice"),
        (b" " * limits.MAX_MESSAGE_BYTES + b"{}", {}, "longer than 4,194,304 bytes"),
        (b'{"a":' * 17 + b"1" + b"}" * 17, {}, "nested more than 16"),
        (b"[" * 100_000, {}, "nested more than 16"),
        (b"\x91" * 100_000, {}, "nested more than 16"),
        ([0] * 2001, {}, "more than 2,000 fields"),
        ({"é" * 129: 1}, {}, "name is longer than 256 bytes"),
        ({"h": "x" * 1025}, {"key": ("h",)}, "stream's name is longer"),
        ({"t": "x" * 9000}, {"tag": ("t",)}, "tags is longer"),
        ({"y": "x" * 1025}, {"label": "y"}, "label is longer"),
        ({"Host": "a", "cpu": 1}, {"key": ("h",)}, "no value for --key 'h'; its other fields are: cpu, Host"),
        ({"cpu": 1}, {"time": "at"}, "no value for --time 'at'; its other fields are: cpu"),
        ({"time": "soon"}, {}, "the time 'soon'"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_unusable_message_is_rejected_and_its_neighbours_are_not(message, reading, reason):
    good = {"h": "a", "at": 1, "cpu": 2}
    batch, rejects = Decoder(Reading(**reading)).decode(fetch([good, None, message, good]))
    assert batch.offset.tolist() == [100, 103]
    assert [reject.position for reject in rejects] == [2]
    assert reason in rejects[0].reason


@pytest.mark.parametrize("values", [[], [None]])
def test_no_messages_or_only_tombstones_give_nothing(values):
    batch, rejects = Decoder(Reading(key=("h",), time="t", label="y")).decode(fetch(values))
    assert (records(batch), rejects) == ([], [])


def test_a_message_with_no_time_at_all_is_rejected():
    _, rejects = Decoder(Reading()).decode(fetch([{"a": 1}])._replace(timestamps_ms=[-1]))
    assert [reject.reason for reject in rejects] == ["no time"]


@pytest.mark.parametrize("reading", [Reading(timezone="Mars/Base"), Reading(timezone=""), Reading(format="xml")])
def test_wrong_settings_fail_at_once(reading):
    with pytest.raises(DriftlineError, match=r"--(timezone|format)"):
        Decoder(reading)


def test_the_largest_record_is_accepted_and_packs_well_under_a_kafka_message():
    message = {f"{n:0256}": f"x{n:0200}" for n in range(limits.MAX_FIELDS - 3)}
    message |= {"h": "x" * 1024, "t": "x" * 7000, "y": "x" * 1024}
    batch, _ = Decoder(Reading(key=("h",), tag=("t",), label="y")).decode(fetch([message]))
    assert batch.width.tolist() == [1997]
    [pack] = to_packs(batch, 1)
    assert len(msgspec.msgpack.encode(pack)) < 800_000


@pytest.mark.parametrize("encode", [lambda document: json.dumps(document).encode(), msgpack.packb])
def test_a_few_shapes_never_go_one_by_one_once_they_are_known(encode, monkeypatch):
    shown = [NESTED, {"time": "2026-01-01", "host": 7, "load": None}, {"load": math.nan, "host": "b"}]
    messages = fetch([encode(document) for document in shown] * 10)
    decoder = Decoder(Reading())
    decoder.decode(messages)
    monkeypatch.setattr(recogniser, "flatten", None)
    assert decoder.decode(messages)[0].size == 30


def encode(document, packed):
    if packed:
        try:
            return msgpack.packb(document)
        except (OverflowError, UnicodeEncodeError):
            pass
    return json.dumps(document).encode()


@st.composite
def damaged(draw):
    message = encode(draw(documents), draw(st.booleans()))
    at = draw(st.integers(0, len(message)))
    return message[:at] + draw(st.binary(max_size=3)) + message[at + draw(st.integers(0, 2)) :]


@quick
@given(st.lists(documents, max_size=6), st.booleans(), st.lists(damaged(), max_size=3), readings)
def test_a_message_gives_the_same_among_others_as_alone_and_with_no_scanner(shown, packed, broken, reading):
    values = [encode(document, packed) for document in shown] + broken
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(learner, "_learn", lambda *_: None)
        alone = [decode_one(value, b"k", **vars(reading)) for value in values]

    batch, rejects = Decoder(reading).decode(fetch(values, [b"k"] * len(values)))

    assert records(batch) == [result for result in alone if isinstance(result, Record)]
    assert rejects == [(position, result) for position, result in enumerate(alone) if isinstance(result, str)]
    " ".join([*batch.texts, *(reject.reason for reject in rejects), *map(repr, batch.streams)]).encode()

import json
import math

import msgpack
import numpy as np
import pytest

from driftline.errors import DriftlineError
from driftline.records import limits
from driftline.records.formats import packed, spec
from driftline.records.messages import Decoder
from driftline.settings import Reading
from tests.records import samples
from tests.records.plain import KAFKA_TIME, Record, decode_all, decode_one, fetch, records
from tests.records.samples import MESSAGES, T, metric, otlp, pack, point, protobuf, telegraf

DISK = Record("disk,host=web-7", (("host", "web-7"),), T, None, {"used gauge": 5, "state": "ok"})
FLOW = {"id.resp_h destination": "10.0.0.9", "id.resp_p port": 22, "failed failed": 1}
both_encodings = pytest.mark.parametrize("encode", [dict, protobuf], ids=["json", "protobuf"])


@pytest.mark.parametrize("name", MESSAGES)
def test_a_format_is_recognised_and_naming_it_changes_nothing(name):
    format_name = name.partition("-")[0]
    decoder = Decoder(Reading())
    decoder.decode(fetch([MESSAGES[name]]))
    assert list(decoder.account.formats) == [format_name]
    assert decode_all(MESSAGES[name], format=format_name) == decode_all(MESSAGES[name])


@pytest.mark.parametrize("name", spec.NAMES)
def test_a_named_format_refuses_other_messages(name):
    assert f"not {name}" in decode_one({"cpu": 1}, format=name).lower()


def test_plain_reads_a_known_producer_like_any_other():
    [record] = decode_all(telegraf(used=5), format="plain", key=("tags.host",))
    assert (record.stream, record.cells) == ("web-7", {"fields.used": 5, "name": "disk"})


@pytest.mark.parametrize("name", ["telegraf-json", "telegraf-msgpack", "telegraf-lines"])
def test_telegraf_gives_the_same_in_every_encoding(name):
    assert decode_all(MESSAGES[name]) == [DISK]


def test_each_measurement_is_a_family_and_each_record_knows_its_place():
    values = [telegraf("cpu", a=1), {"metrics": [telegraf("mem", b=2), telegraf("cpu", a=3)]}, {"c": 4}, [{"c": 5}] * 2]
    batch, _ = Decoder(Reading()).decode(fetch(values))
    assert [batch.streams[code].family for code in batch.stream] == ["cpu", "mem", "cpu", *["metrics"] * 3]
    assert batch.value.tolist() == [1, 2, 3, 4, 5, 5]
    assert batch.offset.tolist() == [100, 101, 101, 102, 103, 103]
    assert batch.part.tolist() == [-1, 0, 1, -1, 0, 1]


def test_fields_that_only_share_their_names_with_a_format_are_plain():
    [record] = decode_all({"name": "a", "tags": "b", "fields": 3, "resourceMetrics": 4})
    assert record.cells == {"name": "a", "tags": "b", "fields": 3, "resourceMetrics": 4}


def test_a_message_may_hold_a_plain_record_on_each_line():
    assert [record.cells for record in decode_all(b'{"a": 1}\n{"a": 2}\n')] == [{"a": 1}, {"a": 2}]


def test_a_message_is_used_whole_or_not_at_all():
    spoiled = {"metrics": [telegraf(a=1), telegraf(time="soon", a=2)]}
    batch, rejects = Decoder(Reading()).decode(fetch([spoiled, telegraf(a=3)]))
    assert (batch.value.tolist(), [reject.position for reject in rejects]) == ([3], [0])


def test_the_order_of_tags_does_not_change_the_stream():
    found = decode_all(telegraf(tags={"a": "1", "b": "2"}), telegraf(tags={"b": "2", "a": "1"}), b"disk,b=2,a=1 x=1")
    assert {record.stream for record in found} == {"disk,a=1,b=2"}


def test_streams_with_very_long_tags_stay_apart():
    names = {record.stream for record in decode_all(*(telegraf(tags={"url": "x" * 2000 + end}) for end in "ab"))}
    assert [len(name) for name in names] == [limits.MAX_STREAM_BYTES] * 2


@pytest.mark.parametrize(
    ("line", "stream", "cells"),
    [
        ("m a=1i,b=2u,c=-1.5e3,d=t,e=FALSE", "m", {"a": 1, "b": 2, "c": -1500, "d": 1, "e": 0}),
        (r"my\ m,t\=k=a\ b\,c f\ i=1", r"my m,t=k=a b\,c", {"f i": 1}),
        (r'm s="a, b=\"c\" \\",n=1', "m", {"s": 'a, b="c" \\', "n": 1}),
        ('m s="two\nlines"\r\n', "m", {"s": "two\nlines"}),
        ("# a comment\n\nm,path=C:\\tmp mini=1i", r"m,path=C:\\tmp", {"mini": 1}),
    ],
)
def test_line_protocol_follows_its_grammar(line, stream, cells):
    [record] = decode_all(line.encode())
    assert (record.stream, record.cells, record.time) == (stream, cells, KAFKA_TIME)


@pytest.mark.parametrize("line", ["m", "m a=", "m a=1,", "m,t a=1", "m a=1x", 'm a="open', "m a=1 soon", "m a=1\nm"])
def test_broken_line_protocol_is_refused(line):
    assert "not line protocol" in decode_one(line.encode(), format="telegraf")


@both_encodings
def test_otlp_points_that_share_resource_attributes_and_time_join(encode):
    joined, lane = decode_all(encode(samples.OTLP))
    cells = {"queue gauge": 2.5, "orders counter": 90, "carts gauge": 7, "wait counter": 12, "mean(wait) sum:wait": 30}
    assert joined == Record("shop,host.name=web-7", (("host.name", "web-7"), ("service.name", "shop")), T, None, cells)
    assert (lane.stream, lane.cells) == ("shop,host.name=web-7,lane=2", {"queue gauge": 4})


@both_encodings
def test_otlp_deltas_become_a_rate_and_a_mean_at_once(encode):
    start = {"startTimeUnixNano": f"{T - 10}000000000"}
    document = otlp(
        metric("orders", "sum", point(asInt="50", **start), isMonotonic=True, aggregationTemporality=1),
        metric("wait", "exponentialHistogram", point(count="20", sum=5.0, **start), aggregationTemporality=1),
        metric("stale", "gauge", point(asDouble=0.0, flags=1)),
        metric("broken", "gauge", point(asDouble="NaN")),
    )
    [record] = decode_all(encode(document))
    assert record.cells == {"rate(orders) gauge": 5, "rate(wait) gauge": 2, "mean(wait) gauge": 0.25}


def test_an_otlp_stream_outlives_a_restart():
    def run(number, **more):
        instance = f"{number:08}-aaaa-bbbb-cccc-dddddddddddd"
        changing = {"process.pid": number, "container.id": f"c{number}", "service.instance.id": instance}
        return otlp(metric("queue", "gauge", point(asInt="1")), resource=changing | more)

    first, second, named = decode_all(run(1), run(2), run(3, **{"service.instance.id": "10.0.0.7:9100"}))
    assert first.stream == second.stream == "shop,host.name=web-7"
    assert named.stream == "shop,host.name=web-7,service.instance.id=10.0.0.7:9100"


def test_two_libraries_may_report_one_otlp_name():
    [record] = decode_all(otlp(*(metric("queue", "gauge", point(asInt=value)) for value in "12")))
    assert record.cells == {"queue gauge": 1, "library1/queue gauge": 2}


def test_otlp_logs_are_refused_as_such():
    assert "logs and traces" in decode_one({"resourceLogs": []})


def test_a_prometheus_sample_is_named_after_its_metric():
    total, infinite = decode_all(samples.PROMETHEUS, samples.PROMETHEUS | {"value": "+Inf"})
    assert (total.stream, total.time) == ("requests_total,code=200,name=api", T)
    assert (total.cells, infinite.cells) == ({"requests_total counter": 41}, {})


def test_metricbeat_old_and_new_keep_only_the_measurements():
    old = {
        "@timestamp": T,
        "beat": {"hostname": "web-7"},
        "metricset": {"module": "system", "name": "network", "rtt": 9},
    }
    found = decode_all(samples.METRICBEAT, old | {"system": samples.METRICBEAT["system"]})
    assert [record.stream for record in found] == [
        f"system.network,{host}=web-7,system.network.name=eth0" for host in ("host.name", "beat.hostname")
    ]
    assert [(record.time, record.cells) for record in found] == [(T, {"system.network.in.bytes counter": 900})] * 2


@pytest.mark.parametrize("name", ["zeek", "zeek-wrapped"])
def test_a_zeek_connection_is_a_flow_of_its_source(name):
    cells = FLOW | {"orig_bytes gauge": 40, "local_orig": 1, "proto": "tcp", "conn_state": "REJ"}
    assert decode_all(MESSAGES[name]) == [
        Record("conn,id.orig_h=10.0.0.7", (("id.orig_h", "10.0.0.7"),), T, None, cells)
    ]


def test_a_zeek_query_is_traffic_but_no_flow():
    query = {name: samples.ZEEK[name] for name in list(samples.ZEEK)[:6]} | {"trans_id": 4, "query": "a.example"}
    [record] = decode_all(query | {"rtt": 0.5, "answers": ["10.0.0.1"]})
    assert (record.stream, record.cells) == ("dns,id.orig_h=10.0.0.7", {"rtt gauge": 0.5, "id.resp_h peer": "10.0.0.9"})


def test_a_suricata_flow_has_its_own_start_as_its_time():
    [record] = decode_all(samples.SURICATA)
    assert (record.stream, record.time) == ("flow,src_ip=10.0.0.7", T)
    assert record.cells == {
        **{"dest_ip destination": "10.0.0.9", "dest_port port": 22, "failed failed": 1, "proto": "TCP"},
        **{"flow.pkts_toserver gauge": 1, "flow.pkts_toclient gauge": 0},
    }


def test_suricata_statistics_are_counters_but_for_the_gauges():
    [record] = decode_all(
        {"timestamp": T, "event_type": "stats", "stats": {"uptime": 8, "tcp": {"syn": 3, "memuse": 9}}}
    )
    assert (record.stream, record.cells) == ("stats", {"stats.tcp.syn counter": 3, "stats.tcp.memuse gauge": 9})


@pytest.mark.parametrize(("rate", "factor"), [(100, 100), (0, 1)])
def test_goflow2_amounts_are_multiplied_by_the_sampling_rate(rate, factor):
    [record] = decode_all(samples.GOFLOW2 | {"sampling_rate": rate})
    assert (record.stream, record.time) == ("flow,src_addr=10.0.0.7", T)
    assert record.cells == {
        **{"bytes gauge": 60 * factor, "packets gauge": factor},
        **{"dst_addr destination": "10.0.0.9", "dst_port port": 22, "proto": "TCP"},
    }


def test_a_user_can_copy_a_format_and_change_it(tmp_path):
    path = tmp_path / "servers.toml"
    path.write_text((spec.FOLDER / "zeek.toml").read_text().replace('key = ["id.orig_h"', 'key = ["proto"'))
    assert decode_all(samples.ZEEK, format=str(path))[0].stream == "conn,proto=tcp"
    path.write_text('keys = ["proto"]')
    with pytest.raises(DriftlineError, match=r"servers\.toml.*unknown field `keys`"):
        Decoder(Reading(format=str(path)))


@pytest.mark.parametrize(
    ("reading", "kept"),
    [
        ({"include": ("cpu", "mem")}, [1, 2, 3]),
        ({"exclude": ("d*",)}, [1, 2, 3]),
        ({"include": ("host=web-?",)}, [1, 3, 4]),
        ({"include": ("cpu", "host=web-*")}, [1]),
        ({"include": ("host=web-*",), "exclude": ("mem", "host=web-9")}, [1]),
    ],
)
def test_records_are_chosen_by_measurement_and_tag(reading, kept):
    sent = [("cpu", "web-1"), ("cpu", "db-1"), ("mem", "web-1"), ("disk", "web-9")]
    batch = {"metrics": [telegraf(name, tags={"host": host}, n=n) for n, (name, host) in enumerate(sent, 1)]}
    assert [value for record in decode_all(batch, **reading) for value in record.cells.values()] == kept


def test_otlp_is_chosen_by_metric_and_plain_records_by_any_field():
    assert [record.cells for record in decode_all(samples.OTLP, include=("or*",))] == [{"orders counter": 90}]
    found = decode_all({"env": "test", "a": 1}, {"env": "live", "a": 2}, exclude=("env=test",))
    assert [record.cells for record in found] == [{"a": 2}]


def test_settings_override_a_format():
    message = telegraf("net", tags={"host": "web-7", "run": "5"}, bytes_sent=1, bytes_recv=2, errors=3, y="ok", at=9)
    reading = {"gauge": ("net.bytes_sent",), "counter": ("err*",), "ignore": ("run", "*_recv"), "label": "y"}
    cells = {"bytes_sent gauge": 1, "errors counter": 3}
    assert decode_all(message, time="at", **reading) == [Record("net,host=web-7", (("host", "web-7"),), 9, "ok", cells)]
    assert decode_all(message, key=("tags.host",), time="timestamp")[0].stream == "web-7"
    assert "its tags are: host, run; its other fields are: at," in decode_one(message, key=("hots",))


@pytest.mark.parametrize("wrap", [dict, lambda fields: telegraf("m", **fields)], ids=["plain", "telegraf"])
def test_a_producer_cannot_claim_a_role(wrap):
    assert decode_all(wrap({"a\x1fcounter": 1}))[0].cells == {"a\ufffdcounter": 1}


def test_a_packed_batch_gives_its_records():
    assert decode_all(pack(), counter=("a",)) == [
        Record("y", (("team", "db"),), T, None, {"b": 1}),
        Record("x", (), T + 1, None, {"a counter": 4}),
    ]


@pytest.mark.parametrize(
    ("message", "reason"),
    [
        (pack()[:-3], "damaged"),
        (pack(features=["a"]), "damaged"),
        (pack(features=["a", "a"]), "two features have one name"),
        (pack(stream=np.array([0, 2])), "not among the streams"),
        (pack(stream=np.array([0, -1])), "not among the streams"),
        (pack(time=np.array([T, math.nan])), "not in epoch seconds"),
        (pack(streams=["x", "y" * 2000]), "stream's name is longer"),
        (packed.START + b"\2", "newer"),
        (telegraf(tags=["a"]), "'tags' are not an object"),
        (telegraf("m" * 300), "measurement's name is longer"),
        (telegraf(**{f"f{n}": 1 for n in range(2001)}), "more than 2,000 fields"),
        (b"m " + b",".join(b"f%d=1" % n for n in range(2001)), "more than 2,000 fields"),
        (b"m a=1\n" * 100_001, "more than 100,000 records"),
        ({"metrics": [telegraf(f"m{n}") for n in range(5001)]}, "more than 5,000 measurements"),
        (msgpack.packb([{}] * 100_001), "more than 100,000 records"),
        (otlp(metric("m", "gauge", *map(point, range(1, 9001))), resource={"x": "y" * 8000}), "too many attributes"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_message_past_a_limit_or_damaged_is_refused(message, reason):
    batch, rejects = Decoder(Reading()).decode(fetch([message, json.dumps(telegraf(a=1)).encode()]))
    assert len(records(batch)) == 1
    assert reason in rejects[0].reason


def test_the_account_names_what_is_left_out():
    decoder = Decoder(Reading(ignore=("proto",), exclude=("disk",)))
    decoder.decode(fetch([samples.ZEEK, telegraf(a=1)]))
    assert decoder.account.lines({("conn", "orig_bytes"): ("number", "a gauge")}) == [
        "Format: zeek",
        "Streams are named by: id.orig_h",
        "Time: ts",
        "Numbers: orig_bytes",
        "Left out (by the zeek format): id.orig_p, uid",
        "Left out (--ignore): proto",
        "Records skipped by --include or --exclude: 1",
    ]

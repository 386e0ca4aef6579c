"""Small samples of what each producer sends."""

import io
import json
import math

import msgpack
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from google.protobuf import json_format
from opentelemetry.proto.metrics.v1.metrics_pb2 import MetricsData

from driftline.records.formats import packed

T = 1_767_225_600


def telegraf(name="disk", time=T, tags=None, **fields):
    return {"fields": fields, "name": name, "tags": {"host": "web-7"} if tags is None else tags, "timestamp": time}


def telegraf_msgpack(metric):
    time = msgpack.Timestamp(metric["timestamp"])
    return msgpack.packb({"name": metric["name"], "time": time, "tags": metric["tags"], "fields": metric["fields"]})


def attributes(pairs):
    def typed(value):
        return {"intValue": str(value)} if isinstance(value, int) else {"stringValue": value}

    return [{"key": name, "value": typed(value)} for name, value in pairs.items()]


def metric(name, kind, *points, **more):
    return {"name": name, kind: {"dataPoints": list(points), **more}}


def point(time=T, tags=None, **values):
    return {"timeUnixNano": f"{time}000000000", "attributes": attributes(tags or {}), **values}


def otlp(*metrics, resource=None):
    resource = {"attributes": attributes({"service.name": "shop", "host.name": "web-7"} | (resource or {}))}
    scopes = [{"scope": {"name": f"library{n}"}, "metrics": [each]} for n, each in enumerate(metrics)]
    return {"resourceMetrics": [{"resource": resource, "scopeMetrics": scopes}]}


def protobuf(document):
    return json_format.ParseDict(document, MetricsData()).SerializeToString()


def pack(**changes):
    values = np.array([[1.0, math.nan], [math.inf, 4.0]])
    usual = packed.Packed(["b", "a"], ["x", "y"], {"y": {"team": "db"}}, np.array([1, 0]), np.array([T, T + 1]), values)
    return packed.encode(usual._replace(**changes))


def parquet(**columns):
    file = io.BytesIO()
    pq.write_table(pa.table(columns), file)
    return file.getvalue()


OTLP = otlp(
    metric("queue", "gauge", point(asDouble=2.5), point(tags={"lane": 2}, asInt="4")),
    metric("orders", "sum", point(asInt="90"), isMonotonic=True, aggregationTemporality=2),
    metric("carts", "sum", point(asInt="7"), aggregationTemporality=2),
    metric("wait", "histogram", point(count="12", sum=30.0), aggregationTemporality=2),
)
PROMETHEUS = {
    "timestamp": "2026-01-01T00:00:00Z",
    "value": "41",
    "name": "requests_total",
    "labels": {"__name__": "requests_total", "code": "200", "name": "api"},
}
METRICBEAT = {
    "@timestamp": "2026-01-01T00:00:00.000Z",
    "@metadata": {"beat": "metricbeat", "version": "8.11.0"},
    "agent": {"ephemeral_id": "1f", "type": "metricbeat"},
    "event": {"dataset": "system.network", "module": "system", "duration": 4100},
    "metricset": {"name": "network", "period": 10000},
    "host": {"name": "web-7", "ip": ["10.0.0.7"]},
    "system": {"network": {"name": "eth0", "in": {"bytes": 900}}},
}
ZEEK = {
    **{"ts": T, "uid": "Cx1", "id.orig_h": "10.0.0.7", "id.orig_p": 50001, "id.resp_h": "10.0.0.9", "id.resp_p": 22},
    **{"proto": "tcp", "orig_bytes": 40, "conn_state": "REJ", "local_orig": True, "tunnel_parents": []},
}
ZEEK_TSV = "".join(
    line.replace(" | ", "\t") + "\n"
    for line in (
        r"#separator \x09",
        "#empty_field | (empty)",
        "#unset_field | -",
        "#path | conn",
        f"#fields | {' | '.join(ZEEK)} | duration",
        "#types | time | string | addr | port | addr | port | enum | count | string | bool | set[string] | interval",
        f"{T}.000000 | Cx1 | 10.0.0.7 | 50001 | 10.0.0.9 | 22 | tcp | 40 | REJ | T | (empty) | -",
        "#close | 2026-01-01-01-00-00",
    )
)
SURICATA = {
    **{"timestamp": "2026-01-01T01:01:00.000000+0100", "flow_id": 81, "event_type": "flow", "proto": "TCP"},
    **{"src_ip": "10.0.0.7", "src_port": 50001, "dest_ip": "10.0.0.9", "dest_port": 22, "tcp": {"tcp_flags": "02"}},
    "flow": {"pkts_toserver": 1, "pkts_toclient": 0, "start": "2026-01-01T01:00:00.000000+0100"},
}
GOFLOW2 = {
    **{"type": "SFLOW_5", "time_received_ns": T * 10**9, "sampling_rate": 100, "sampler_address": "10.0.0.1"},
    **{"bytes": 60, "packets": 1, "src_addr": "10.0.0.7", "dst_addr": "10.0.0.9", "dst_port": 22, "in_if": 3},
    **{"proto": "TCP", "as_path": []},
}

_DISK = telegraf(used=5, state="ok")
MESSAGES = {
    "telegraf-json": json.dumps(_DISK).encode(),
    "telegraf-batch": json.dumps({"metrics": [_DISK, telegraf("mem", free=1.5)]}).encode(),
    "telegraf-msgpack": telegraf_msgpack(_DISK),
    "telegraf-lines": f'disk,host=web-7 used=5i,state="ok" {T}000000000'.encode(),
    "telegraf-numbers": f"mem,host=web-7 free=1.5,used=2i,total=4u {T}\n".encode(),
    "otlp-json": json.dumps(OTLP).encode(),
    "otlp-protobuf": protobuf(OTLP),
    "prometheus": json.dumps(PROMETHEUS).encode(),
    "metricbeat": json.dumps(METRICBEAT).encode(),
    "zeek": json.dumps(ZEEK).encode(),
    "zeek-wrapped": json.dumps({"conn": ZEEK}).encode(),
    "suricata": json.dumps(SURICATA).encode(),
    "goflow2": json.dumps(GOFLOW2).encode(),
}


def as_file(name, copies=2):
    """The content of a file that holds one of the messages several times, as its producer would write it."""
    message = MESSAGES[name]
    if name == "otlp-protobuf":
        return (len(message).to_bytes(4) + message) * copies
    return (message if name == "telegraf-msgpack" else message + b"\n") * copies

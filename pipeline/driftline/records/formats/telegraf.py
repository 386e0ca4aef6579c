"""Telegraf's metrics in JSON and msgpack, alone or in a batch."""

from collections.abc import Callable
from datetime import datetime
from typing import Annotated, Any

import msgspec

from driftline.records.formats import line_protocol
from driftline.records.formats.point import Point, Tags
from driftline.records.limits import MAX_FAMILIES, Unusable, check_count
from driftline.records.parsing.columns import Value
from driftline.records.parsing.documents import flatten

SIGNATURE = frozenset({"name", "tags", "fields"})


class _Metric(msgspec.Struct, forbid_unknown_fields=True, gc=False):
    name: str
    tags: msgspec.Raw
    fields: dict[str, Value]


class _JsonMetric(_Metric, gc=False):
    timestamp: Value


class _MsgpackMetric(_Metric, gc=False):
    time: Annotated[datetime, msgspec.Meta(tz=True)]


class Batch(msgspec.Struct, forbid_unknown_fields=True, gc=False):
    # A longer one is left to the definition, which counts its families.
    metrics: Annotated[list[_JsonMetric], msgspec.Meta(min_length=1, max_length=MAX_FAMILIES)]


# Quick ways to read what Telegraf itself writes. What these refuse is read by the definition.
DECODERS: tuple[Callable[[bytes], Any], ...] = (
    msgspec.json.Decoder(_JsonMetric).decode,
    msgspec.msgpack.Decoder(_MsgpackMetric).decode,
    msgspec.json.Decoder(Batch).decode,
    line_protocol.decode_simple,
)


def to_columns(metrics: list[Any]) -> tuple[list, list, list, list]:
    """The entries of `Point`, for metrics from one of the decoders."""
    if isinstance(metrics[0], Point):
        measurements, tags, fields, times = map(list, zip(*metrics, strict=True))
        return measurements, tags, fields, times
    if isinstance(metrics[0], _JsonMetric):
        times = [metric.timestamp for metric in metrics]
    else:
        times = [metric.time.timestamp() for metric in metrics]
    tags = list(map(bytes, [metric.tags for metric in metrics]))
    return [metric.name for metric in metrics], tags, [metric.fields for metric in metrics], times


def recognises(document: dict[Any, Any]) -> bool:
    batch = document.get("metrics")
    return _is_metric(document) or (isinstance(batch, list) and any(map(_is_metric, batch[:1])))


def _is_metric(metric: object) -> bool:
    return isinstance(metric, dict) and metric.keys() >= SIGNATURE and isinstance(metric["fields"], dict)


def read(document: dict[Any, Any]) -> list[Point]:
    if "fields" in document or not isinstance(document.get("metrics"), list):
        return [_read_metric(document)]
    check_count(len(document["metrics"]))
    return list(map(_read_metric, document["metrics"]))


def read_tags(tags: object) -> Tags:
    if not isinstance(tags, dict):
        raise Unusable("not telegraf, since its 'tags' are not an object; --format plain reads any fields")
    return tuple(flatten(tags).items())


def _read_metric(metric: object) -> Point:
    if not (isinstance(metric, dict) and isinstance(metric.get("name"), str) and type(metric.get("fields")) is dict):
        raise Unusable("not telegraf, since it lacks a 'name' or an object 'fields'; --format plain reads any fields")
    time = flatten({"time": metric.get("timestamp", metric.get("time"))}).get("time")
    return Point(metric["name"], read_tags(metric.get("tags", {})), flatten(metric["fields"]), time)

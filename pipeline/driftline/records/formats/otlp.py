"""OpenTelemetry metrics. Points that share a resource, attributes and time join into one record."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

import msgspec

from driftline.records.assembly.values import as_text
from driftline.records.formats.otlp_json import MetricsData
from driftline.records.formats.point import Known, Point
from driftline.records.limits import MAX_MESSAGE_BYTES, MAX_TAGS_BYTES, Unusable, check_count, check_names
from driftline.records.parsing.columns import Value
from driftline.records.roles import Role

SIGNATURES = frozenset({"resourceMetrics", "resourceLogs", "resourceSpans"})
PROTOBUF_START = b"\n"  # field 1, with a length

_DELTA = (1, "1", "AGGREGATION_TEMPORALITY_DELTA")
_NO_RECORDED_VALUE = 1
_SCALARS = ("string_value", "int_value", "bool_value", "double_value")
# Each record repeats its resource's attributes, so a small message could otherwise take gigabytes.
_MAX_REPEATED_CHARACTERS = 16 * MAX_MESSAGE_BYTES


def recognises(document: dict[Any, Any]) -> bool:
    names = document.keys() & SIGNATURES
    return bool(names) and any(isinstance(document[name], list) for name in names)


def from_json(document: dict[Any, Any]) -> Any:
    try:
        return msgspec.convert(document, MetricsData, strict=False)
    except (ValueError, RecursionError) as error:
        raise Unusable(f"not valid OTLP ({error})") from None


def from_protobuf(message: bytes) -> Any:
    """None if the message is something else."""
    from google.protobuf.message import DecodeError
    from opentelemetry.proto.metrics.v1 import metrics_pb2

    try:
        return metrics_pb2.MetricsData.FromString(message)
    except DecodeError:
        return None


def read(data: Any, wants: Callable[[str], bool]) -> list[Point]:
    """`data` comes from either function above, and `wants` chooses metrics by name."""
    if not any(scope.metrics for resource in data.resource_metrics for scope in resource.scope_metrics):
        raise Unusable("not OTLP metrics; logs and traces are not read")
    points: dict[tuple, Point] = {}
    n_points = repeated = 0
    for resource in data.resource_metrics:
        shared = _attributes(resource.resource.attributes)
        size = sum(len(name) + len(value) + 32 for name, value in shared)
        service = dict(shared).get("service.name", "otlp")
        identity = frozenset(shared)
        for scope, name, point, fields in _data_points(resource, wants):
            check_count(n_points := n_points + 1)
            own, time_ns = _attributes(point.attributes), point.time_unix_nano
            if not 0 <= time_ns < 2**64:
                raise Unusable("not valid OTLP (a time is out of range)")
            joined = points.get((identity, own, time_ns))
            if joined is None:
                joined = points[identity, own, time_ns] = Point(service, shared + own, {}, time_ns / 1e9 or None)
                if (repeated := repeated + size) > _MAX_REPEATED_CHARACTERS:
                    raise Unusable("its resources have too many attributes for so many points")
            if not joined.fields.keys().isdisjoint(fields):  # two libraries report one name
                check_names([scope, name])
                fields = {Known(f"{scope}/{known.name}", known.role): value for known, value in fields.items()}
            joined.fields.update(fields)
    return list(points.values())


def _data_points(resource: Any, wants: Callable[[str], bool]) -> Iterator[tuple[str, str, Any, dict[Known, Value]]]:
    for scope in resource.scope_metrics:
        scope_name = scope.scope.name
        for metric in scope.metrics:
            kind, name = metric.WhichOneof("data"), metric.name
            check_names([name])
            if kind and wants(name):
                data = getattr(metric, kind)
                for point in data.data_points:
                    if not point.flags & _NO_RECORDED_VALUE:
                        yield scope_name, name, point, _fields(name, kind, data, point)


def _fields(name: str, kind: str, data: Any, point: Any) -> dict[Known, Value]:
    is_delta = kind not in ("gauge", "summary") and data.aggregation_temporality in _DELTA
    if kind in ("gauge", "sum"):
        which = point.WhichOneof("value")
        value = getattr(point, which) if which else None
        if is_delta:
            return _per_second(name, value, point)
        return {Known(name, Role.COUNTER if kind == "sum" and data.is_monotonic else Role.GAUGE): value}
    total = point.sum or 0.0 if kind == "summary" or point.HasField("sum") else None
    if not is_delta:
        return {Known(name, Role.COUNTER): point.count, Known(name, Role.SUM): total}
    mean = total / point.count if total is not None and 0 < point.count < 2**64 else None
    return _per_second(name, point.count, point) | {Known(f"mean({name})", Role.GAUGE): mean}


def _per_second(name: str, amount: float | None, point: Any) -> dict[Known, Value]:
    """An amount since the last point needs no past to become a rate, unless its start is not given."""
    start_ns, end_ns = point.start_time_unix_nano, point.time_unix_nano
    if not start_ns:
        return {Known(name, Role.GAUGE): amount}
    is_known = amount is not None and abs(amount) < 1e290 and 0 < start_ns < end_ns < 2**64
    return {Known(f"rate({name})", Role.GAUGE): (amount or 0) * 1e9 / (end_ns - start_ns) if is_known else None}


def _attributes(attributes: Iterable[Any]) -> tuple[tuple[str, str], ...]:
    return tuple(sorted([(attribute.key, _text(attribute.value)[: MAX_TAGS_BYTES + 1]) for attribute in attributes]))


def _text(value: Any) -> str:
    which = "string_value" if value.string_value else value.WhichOneof("value")  # which is slow
    if which == "array_value":
        return " ".join(_text(item) for item in value.array_value.values if not item.HasField("array_value"))
    return as_text(getattr(value, which)) if which in _SCALARS else ""

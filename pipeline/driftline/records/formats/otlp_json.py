"""The parts of OTLP's JSON that matter here, with the attributes and methods of its protobuf classes."""

from functools import cache

import msgspec


class _Message(msgspec.Struct, rename="camel", gc=False):
    def HasField(self, name: str) -> bool:
        return getattr(self, name) is not None


class _OneOf(_Message):
    def WhichOneof(self, _: str) -> str | None:
        """The alternatives are the attributes that default to None."""
        for name in _alternatives(type(self)):
            if getattr(self, name) is not None:
                return name
        return None


@cache
def _alternatives(kind: type[_OneOf]) -> list[str]:
    defaults = zip(kind.__struct_fields__, kind.__struct_defaults__, strict=True)
    return [name for name, default in defaults if default is None]


class _Array(_Message):
    values: tuple["_AnyValue", ...] = ()


class _AnyValue(_OneOf):
    string_value: str | None = None
    int_value: int | None = None
    bool_value: bool | None = None
    double_value: float | None = None
    array_value: _Array | None = None


class _KeyValue(_Message):
    key: str = ""
    value: _AnyValue = msgspec.field(default_factory=_AnyValue)


class _DataPoint(_OneOf):
    as_double: float | None = None
    as_int: int | None = None
    attributes: tuple[_KeyValue, ...] = ()
    start_time_unix_nano: int = 0
    time_unix_nano: int = 0
    flags: int = 0
    count: int = 0
    sum: float | None = None


class _Data(_Message):
    data_points: tuple[_DataPoint, ...] = ()
    aggregation_temporality: int | str = 0
    is_monotonic: bool = False


class _Metric(_OneOf):
    name: str = ""
    sum: _Data | None = None
    gauge: _Data | None = None
    histogram: _Data | None = None
    exponential_histogram: _Data | None = None
    summary: _Data | None = None


class _Scope(_Message):
    name: str = ""


class _ScopeMetrics(_Message):
    scope: _Scope = msgspec.field(default_factory=_Scope)
    metrics: tuple[_Metric, ...] = ()


class _Resource(_Message):
    attributes: tuple[_KeyValue, ...] = ()


class _ResourceMetrics(_Message):
    resource: _Resource = msgspec.field(default_factory=_Resource)
    scope_metrics: tuple[_ScopeMetrics, ...] = ()


class MetricsData(_Message):
    resource_metrics: tuple[_ResourceMetrics, ...] = ()

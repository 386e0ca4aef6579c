"""Formats that are only a choice among a record's fields."""

import re
from collections.abc import Collection
from typing import Any, NamedTuple

from driftline.records.assembly.values import as_number, as_text
from driftline.records.formats.point import Known, Point
from driftline.records.formats.spec import Format, Kind
from driftline.records.limits import MAX_NAME_BYTES, Unusable, check_length, list_names, quote
from driftline.records.memo import memo
from driftline.records.parsing.columns import Value
from driftline.records.patterns import matches
from driftline.records.roles import Role

_PLACEHOLDER = re.compile(r"\{([^{}]+)\}")
_FAILED = Known("failed", Role.FAILED)


class _Shape(NamedTuple):
    """What follows from a record's names alone."""

    names: tuple[str, ...]  # without the wrapper
    is_wrapped: bool
    template: list[str]  # of the measurement: fixed text and names of fields, by turns


class _Plan(NamedTuple):
    kind: Kind
    times: list[str]
    tag_fields: list[str]
    tag_names: list[str]


def recognises(spec: Format, names: Collection[str]) -> bool:
    """Whether a record with these fields has the format. Any record with more of them has it too."""
    wrappers = {name.partition(".")[0] + "." for name in names} if spec.wrapped else ()
    return any(
        all(wrapper + name in names for name in needed) for needed in spec.recognise for wrapper in ("", *wrappers)
    )


def read(spec: Format, fields: dict[Any, Value]) -> Point:
    names, is_wrapped, template = _shape((spec, tuple(fields)))
    if is_wrapped:
        fields = dict(zip(names, fields.values(), strict=True))
    measurement = template[0]
    if len(template) > 1:
        measurement = "".join([as_text(fields[part]) if n % 2 else part for n, part in enumerate(template)])
        check_length("the measurement's name", measurement, MAX_NAME_BYTES)
    kind, times, tag_fields, tag_names = _plan((spec, measurement, names))
    tags = tuple(zip(tag_names, map(as_text, map(fields.get, tag_fields)), strict=True))
    time = next(filter(None, map(fields.get, times)), fields[times[0]]) if times else None
    for name, by in kind.multiply.items():
        if name in fields and (factor := as_number(fields.get(by)) or 0) > 1 and (amount := as_number(fields[name])):
            fields[name] = amount * factor
    for name, failures in kind.failed.items():
        if name in fields and (outcome := as_text(fields[name])):
            fields[_FAILED] = fields.get(_FAILED) or outcome in failures
    return Point(measurement, tags, {measurement: fields.get(spec.value)} if spec.value else fields, time)


@memo
def _shape(key: tuple[Format, tuple[str, ...]]) -> _Shape:
    spec, names = key
    wrapper = names[0].partition(".")[0] if names else ""
    if spec.wrapped and names and all(name.startswith(f"{wrapper}.") for name in names):
        return _Shape(tuple(name[len(wrapper) + 1 :] for name in names), True, [wrapper])
    for template, needed in spec.measurement.items():
        if set(names).issuperset([*needed, *_PLACEHOLDER.findall(template)]):
            return _Shape(names, False, _PLACEHOLDER.split(template))
    return _Shape(names, False, [spec.name])


@memo
def _plan(key: tuple[Format, str, tuple[str, ...]]) -> _Plan:
    spec, measurement, names = key
    kind = spec.kind(measurement)
    times = [name for name in kind.time if name in names]
    lacks_value = spec.value is not None and spec.value not in names
    if lacks_value or (kind.time and not times):
        lacking = quote(spec.value if lacks_value else kind.time[0])
        raise Unusable(f"not {spec.name}, since it has no {lacking}; its fields are: {list_names(list(names))}")
    tag_fields = [name for name in names if matches(kind.key + kind.tag, name)]
    return _Plan(kind, times, tag_fields, list(map(spec.short, tag_fields)))

"""InfluxDB's line protocol, which Telegraf writes by default: `measurement,tag=value field=1i 1700000000`."""

import re

from driftline.records.formats.point import Point, Tags
from driftline.records.limits import MAX_FIELDS, MAX_TAGS_BYTES, TOO_WIDE, Unusable, check_count, check_length, quote
from driftline.records.memo import memo
from driftline.records.parsing.columns import Value

_WORD = r"(?:[^\\,= \n]++|\\.)++"
_VALUE = r'"(?:[^\\"]++|\\(?s:.))*+"|[-+.\dtTfF][^,\s"=]*+'
_FIELD = re.compile(rf"({_WORD})=({_VALUE})")
_MEASUREMENT = re.compile(r"(?:[^\\, \n]++|\\.)++")
_TAG = re.compile(rf",({_WORD})=((?:[^\\, \n]++|\\.)*+)")
_LINE = re.compile(
    rf"((?:[^\\ \n]++|\\.)++) ++((?:{_WORD}=(?:{_VALUE}),?)++)(?<!,)(?: ++(-?[0-9]{{1,20}}))?[ \t\r]*+(?:\n|\Z)"
)
_NUMBER_FIELD = r"\w++=[-+.\d][-+.\deiu]*+"
_SIMPLE_LINE = re.compile(
    rf"(\w[!-\[\]-~]{{0,2000}}+) ({_NUMBER_FIELD}(?:,{_NUMBER_FIELD})*+) (\d{{1,20}})\n?", re.ASCII
)
_FILLER = re.compile(r"(?:\s++|#.*+)*+")  # empty lines and comments
_ESCAPE, _TEXT_ESCAPE = re.compile(r"\\([,= ])"), re.compile(r'\\([\\"])')
_BOOLEANS = dict.fromkeys(("t", "T", "true", "True", "TRUE"), True)
_BOOLEANS |= dict.fromkeys(("f", "F", "false", "False", "FALSE"), False)


def recognises(text: str) -> bool:
    return bool(_LINE.match(text, _skip_filler(text, 0)))


def decode_simple(message: bytes) -> Point:
    """A quick way for one line of numbers with no escapes. Raises ValueError for any other message."""
    if line := _SIMPLE_LINE.fullmatch(message.decode()):
        head, body, time = line.groups()
        try:
            return Point(*_read_head(head), _read_fields(body), int(time))
        except Unusable:
            pass
    raise ValueError


def read(text: str) -> list[Point]:
    points = []
    at = _skip_filler(text, 0)
    while at < len(text):
        line = _LINE.match(text, at)
        if not line:
            raise Unusable(f"not line protocol, which is 'measurement,tag=value field=1 time': {quote(text[at:])}")
        head, body, time = line.groups()
        if len(head) > MAX_TAGS_BYTES // 4:
            check_length("the text of the tags", head, MAX_TAGS_BYTES)
        points.append(Point(*_read_head(head), _read_fields(body), time and int(time)))
        check_count(len(points))
        at = _skip_filler(text, line.end())
    return points


def _skip_filler(text: str, at: int) -> int:
    return _FILLER.match(text, at).end()  # type: ignore[union-attr]


@memo
def _read_head(head: str) -> tuple[str, Tags]:
    found = _MEASUREMENT.match(head)
    tags = _TAG.findall(head, found.end()) if found else []
    if not found or found.end() + sum(len(name) + len(value) + 2 for name, value in tags) != len(head):
        raise Unusable(f"not line protocol, since a tag lacks its name or its '=': {quote(head)}")
    return _unescape(found[0]), tuple((_unescape(name), _unescape(value)) for name, value in tags)


def _read_fields(body: str) -> dict[str, Value]:
    if '"' not in body and "\\" not in body:
        words = body.replace("i,", ",").removesuffix("i").replace("=", ",").split(",", 2 * MAX_FIELDS)
        try:
            return dict(zip(words[::2], map(float, words[1::2]), strict=True))
        except ValueError:
            pass
    fields = {}
    for found in _FIELD.finditer(body):
        fields[_unescape(found[1])] = _read_value(found[2])
        if len(fields) > MAX_FIELDS:
            raise Unusable(TOO_WIDE)
    return fields


def _read_value(text: str) -> Value:
    if text[0] == '"':
        return _TEXT_ESCAPE.sub(r"\1", text[1:-1])
    if text in _BOOLEANS:
        return _BOOLEANS[text]
    try:
        return float(text[:-1] if text[-1] in "iu" else text)
    except ValueError:
        raise Unusable(f"not line protocol, since {quote(text)} is no number, boolean or quoted text") from None


def _unescape(text: str) -> str:
    return _ESCAPE.sub(r"\1", text) if "\\" in text else text

"""One message to its records. Its format follows from that message and the settings alone."""

from collections.abc import Callable, Collection
from contextlib import suppress
from typing import Any

from driftline.records.formats import fields, line_protocol, otlp, packed, telegraf
from driftline.records.formats.spec import PLAIN, Format, candidates
from driftline.records.limits import MAX_FAMILIES, MAX_MESSAGE_BYTES, TOO_LONG, Unusable, check_count, quote
from driftline.records.memo import memo
from driftline.records.parsing.documents import flatten, is_msgpack, parse

# A format with a `Point`, or None with a plain record's values by name.
Record = tuple[Format | None, Any]

_JSON_STARTS = (b"{", b"[", b"\xef\xbb\xbf")


class Recogniser:
    def __init__(self, chosen: str | None, wants_metric: Callable[[str], bool]) -> None:
        self.formats = candidates(chosen)
        self.forced = None if chosen in (None, PLAIN) else self.formats[0]
        by_reader = {spec.reader: spec for spec in self.formats}
        self.telegraf, self.otlp = by_reader.get("telegraf"), by_reader.get("otlp")
        self._wants_metric = memo(wants_metric)
        self._by_names = memo(self.by_names)

    def by_names(self, names: Collection[str]) -> Format | None:
        """The format that is only a choice of fields, if a record with these fields has one."""
        names = set(names)
        return next((spec for spec in self.formats if fields.recognises(spec, names)), None)

    def may_claim(self, paths: set[str]) -> bool:
        """Whether a message could have a format if it has no more than these fields and nested objects."""
        is_telegraf = any(paths >= {start + name for name in telegraf.SIGNATURE} for start in ("", "metrics.0."))
        return bool(self.formats and (is_telegraf or paths & otlp.SIGNATURES or self.by_names(paths)))

    def read(self, message: bytes) -> list[Record] | packed.Packed:
        if len(message) > MAX_MESSAGE_BYTES:
            raise Unusable(TOO_LONG)
        if message.startswith(packed.START):
            return packed.decode(message)
        records = self._read(message)
        if len(records) > MAX_FAMILIES and len({point.measurement for spec, point in records if spec}) > MAX_FAMILIES:
            raise Unusable(f"more than {MAX_FAMILIES:,} measurements in one message")
        return records

    def _read(self, message: bytes) -> list[Record]:
        is_usual = message.startswith(_JSON_STARTS) or is_msgpack(message)
        if not is_usual and (records := self._other(message)) is not None:
            return records
        document = parse(message)
        if isinstance(document, list) and document and all(isinstance(item, dict) for item in document):
            check_count(len(document))
            records = []
            for item in document:
                records += self._records(item)
                check_count(len(records))
            return records
        return self._records(document)

    def _other(self, message: bytes) -> list[Record] | None:
        """The records of a message that is neither JSON nor msgpack. None if it may be JSON after all."""
        if message[:1] == b"\0" and len(message) >= 5:
            raise Unusable(
                f"framed for a schema registry (schema id {int.from_bytes(message[1:5])}), which is not supported; "
                "have its producer write JSON or msgpack with no framing"
            )
        if self.otlp and message.startswith(otlp.PROTOBUF_START):
            if (data := otlp.from_protobuf(message)) is not None:
                with suppress(Unusable):
                    parse(message)
                    return None  # JSON after an empty line, which by chance is protobuf too
                return self._from_otlp(data)
            if self.forced and not message.lstrip().startswith(_JSON_STARTS):
                raise Unusable("not OTLP metrics in protobuf; logs and traces are not read")
        if self.telegraf and not message.lstrip().startswith(_JSON_STARTS):
            text = message.decode(errors="replace")
            try:
                if (points := line_protocol.read(text)) or (self.forced and text.strip()):
                    return [(self.telegraf, point) for point in points]
            except Unusable:
                if self.forced or line_protocol.recognises(text):
                    raise
        return None

    def _records(self, document: Any) -> list[Record]:
        if not isinstance(document, dict | list):
            raise Unusable(f"a lone value, {quote(document)}; send an object or an array of numbers")
        if isinstance(document, list):
            if any(isinstance(item, dict | list) for item in document):
                raise Unusable("an array that holds arrays, or objects among other values; send an array of objects")
            if self.forced and self.forced.reader != "fields":
                raise Unusable(f"not {self.forced.name}, since it is an array of values")
        elif self.telegraf and (self.forced or telegraf.recognises(document)):
            return [(self.telegraf, point) for point in telegraf.read(document)]
        elif self.otlp and (self.forced or otlp.recognises(document)):
            return self._from_otlp(otlp.from_json(document))
        flat = flatten(document)
        spec = self.forced or self._by_names(tuple(flat))
        return [(spec, fields.read(spec, flat) if spec else flat)]

    def _from_otlp(self, data: Any) -> list[Record]:
        return [(self.otlp, point) for point in otlp.read(data, self._wants_metric)]

"""Zeek's TSV logs, as the JSON that Zeek would have written."""

import re
from collections.abc import Iterable, Iterator

import msgspec

from driftline.records.files.blocks import Block, Rows
from driftline.records.parsing.columns import Value

_ESCAPE = re.compile(r"\\x([0-7][0-9a-fA-F])")
_BOOLEANS = {"T": True, "F": False}


def is_zeek_log(text: str) -> bool:
    return text.startswith(("#separator ", "#fields\t"))


def zeek_rows(blocks: Iterable[Block]) -> Iterator[Rows]:
    """Logs may follow one another, as `cat` leaves them."""
    header = _Header()
    for block in blocks:
        messages: list[bytes] = []
        lines, faults = [], {}
        for number, line in enumerate(block.text.split("\n"), block.first_line):
            if line.startswith("#"):
                header.read(line)
            elif line.strip():
                cells = line.split(header.separator)
                if len(cells) == len(header.names):
                    messages.append(msgspec.json.encode(header.record(cells)))
                else:
                    faults[len(messages)] = f"the log has {len(header.names):,} fields, and this row {len(cells):,}"
                    messages.append(b"")
                lines.append(number)
        yield Rows(messages, lines, block.is_last, faults)


class _Header:
    def __init__(self) -> None:
        self.separator = "\t"
        self.names: list[str] = []
        self._entries = {"unset_field": ["-"], "empty_field": ["(empty)"], "path": [], "types": []}
        self._missing: dict[str, Value] = {}
        self._booleans: list[str] = []
        self._common: dict[str, Value] = {}

    def read(self, line: str) -> None:
        if line.startswith("#separator "):
            self.separator = _ESCAPE.sub(lambda found: chr(int(found[1], 16)), line.partition(" ")[2]) or "\t"
            return
        name, *values = line[1:].split(self.separator)
        if name == "fields":
            self.names = values
        elif name in self._entries:
            self._entries[name] = values
        self._missing = dict.fromkeys(self._entries["unset_field"] + self._entries["empty_field"])
        types = zip(self.names, self._entries["types"], strict=False)
        self._booleans = [name for name, kind in types if kind == "bool"]
        self._common = dict(zip(["_path"], self._entries["path"], strict=False))

    def record(self, cells: list[str]) -> dict[str, Value]:
        record = dict(zip(self.names, map(self._missing.get, cells, cells), strict=True))
        for name in self._booleans:
            record[name] = _BOOLEANS.get(str(record[name]))
        return record | self._common

"""What kind of file this is, told by its content, and its rows."""

from collections.abc import Iterator
from itertools import chain
from typing import NamedTuple

import msgspec

from driftline.errors import DriftlineError
from driftline.records.files import lines
from driftline.records.files.binary import binary_messages
from driftline.records.files.blocks import Opened, Rows, gather, read_blocks
from driftline.records.files.csv_layout import find_layout
from driftline.records.files.zeek import is_zeek_log, zeek_rows
from driftline.records.parsing.columns import Columns
from driftline.records.parsing.parser import Parsed, Parser
from driftline.records.parsing.recogniser import Recogniser

_PARQUET_START = b"PAR1\x15"


class Part(NamedTuple):
    rows: Rows
    parsed: Parsed
    is_csv: bool


def read_parts(opened: Opened, recogniser: Recogniser) -> Iterator[Part]:
    """At least one part."""
    parser = Parser(recogniser)
    for rows, is_csv in _rows(opened, recogniser):
        content, faults = rows.content, rows.faults
        if isinstance(content, Columns):
            if not (content.named and (recogniser.forced or recogniser.by_names(content.named))):
                yield Part(rows, Parsed.of_table(content), is_csv)
                continue
            if recogniser.forced and recogniser.forced.reader != "fields":
                raise DriftlineError(f"it is a table, which is not the {recogniser.forced.name} format")
            faults = content.faults
            content = _to_messages(content)
        parsed = parser.parse(content)
        parsed.faults.update(faults or {})
        yield Part(rows._replace(content=content), parsed, False)


def _rows(opened: Opened, recogniser: Recogniser) -> Iterator[tuple[Rows, bool]]:
    """Each with whether the file is CSV."""
    is_csv = False
    if opened.start.startswith(_PARQUET_START):
        from driftline.records.files.parquet import parquet_rows

        found = parquet_rows(opened)
    elif messages := binary_messages(opened.start, opened.data):
        found = gather(messages)
    elif lines.is_json_document(opened.start):
        found = gather(lines.json_values(opened.text()))
    else:
        blocks = read_blocks(opened.text())
        head = next(block for block in blocks if block.is_last or block.text.strip())
        blocks = chain([head], blocks)
        if "\0" in head.text[:64].partition("\n")[0]:
            raise DriftlineError("it is binary, or text in UTF-16; save it as CSV or JSON Lines in UTF-8")
        if is_zeek_log(head.text):
            found = zeek_rows(blocks)
        elif lines.is_json_lines(head.text):
            found = lines.line_rows(blocks, has_comments=False)
        elif recogniser.telegraf and (recogniser.forced or lines.is_line_protocol(head.text)):
            found = lines.line_rows(blocks, has_comments=True)
        else:
            from driftline.records.files.csv_rows import csv_rows

            found, is_csv = csv_rows(blocks, find_layout(head.text)), True
    return ((rows, is_csv) for rows in found)


def _to_messages(table: Columns) -> list[bytes]:
    """A table in a known format goes the way that its replay will."""
    rows = zip(*table.named.values(), strict=True)
    return [msgspec.json.encode(dict(zip(table.named, row, strict=True))) for row in rows]

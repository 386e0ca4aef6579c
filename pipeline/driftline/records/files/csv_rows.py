"""Blocks of CSV to columns of text."""

import csv
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress

from driftline.records.assembly.values import as_text
from driftline.records.files.arrow_text import ArrowText, split_columns
from driftline.records.files.blocks import Block, Rows
from driftline.records.files.csv_layout import Layout
from driftline.records.limits import MAX_MESSAGE_BYTES, TOO_LONG
from driftline.records.parsing.columns import Column, Columns

# A stray quote must not swallow the rest of the file.
_MAX_LINES_IN_ROW = 100


def csv_rows(blocks: Iterable[Block], layout: Layout) -> Iterator[Rows]:
    csv.field_size_limit(MAX_MESSAGE_BYTES)
    width = len(layout.names)
    n_leading, unfinished = layout.n_leading_lines, ""
    for block in blocks:
        text = unfinished + block.text.split("\n", n_leading)[-1]
        first_line = block.first_line + n_leading - unfinished.count("\n")
        n_leading, unfinished = 0, ""
        faults: dict[int, str] = {}
        lines: range | list[int]
        columns: Sequence[Column] | None
        if columns := _split_regular(text, layout):
            lines = range(first_line, first_line + len(columns[0]))
        else:
            cells, lines, unfinished = _split_any(text, layout, first_line, faults, is_last=block.is_last)
            columns = list[Column](cells[column::width] for column in range(width))
        named = {name: column for name, column in zip(layout.names, columns, strict=True) if name is not None}
        yield Rows(Columns(len(lines), named, faults), lines, block.is_last)


def _split_regular(text: str, layout: Layout) -> list[ArrowText] | None:
    """The columns, if every line is one row of data with the right width."""
    if len(text) - text.rfind("\n", 0, -1) > MAX_MESSAGE_BYTES:  # only a block's last line can be so long
        return None
    # Arrow would drop the mark, and let a stray quote pass.
    if text.startswith("\ufeff") or ('"' in text and not _has_tidy_quotes(text, layout.separator)):
        return None
    columns = split_columns(text, layout.separator, len(layout.names)) if layout.names else None
    if not columns or not any(all(map(str.strip, column.factors[0])) for column in columns):
        return None  # there may be an empty row
    return None if layout.header and layout.header[0] in columns[0].factors[0] else columns


def _has_tidy_quotes(text: str, separator: str) -> bool:
    """Whether quotes only enclose whole cells, each within a line."""
    edge = re.escape(separator) + r"\n"
    return bool(re.fullmatch(rf'(?:[^"]*+(?<![^{edge}])(?:"[^"\n]*+")++(?=[{edge}]))*+[^"]*+', text))


def _split_any(
    text: str, layout: Layout, first_line: int, faults: dict[int, str], *, is_last: bool
) -> tuple[list, list[int], str]:
    """The rows' cells end to end, their line numbers, and a row that may go on in the next block."""
    lines = [line + "\n" for line in text.split("\n")[:-1]]
    width = len(layout.names)
    cells: list[str] = []
    numbers: list[int] = []
    at = 0
    while at < len(lines):
        row, n_lines = lines[at][:-1].split(layout.separator), 1
        reason = ""
        if '"' in lines[at]:
            ahead = lines[at : at + _MAX_LINES_IN_ROW]
            reader = csv.reader(ahead, delimiter=layout.separator, skipinitialspace=True, strict=True)
            reason = "a quote is out of place or never closed, or a cell is too long"
            with suppress(csv.Error):
                row, n_lines, reason = next(reader), reader.line_num, ""
            if reason and at + reader.line_num == len(lines) and not is_last:
                return cells, numbers, "".join(lines[at:])
        is_header = bool(layout.header) and as_text(row[0]) == layout.header[0]
        if not "".join(row).strip() or (is_header and list(map(as_text, row)) == layout.header):
            at += n_lines
            continue
        if not reason and (len(row) < width or "".join(row[width:]).strip()):
            reason = f"the table has {width:,} columns, and this row has {len(row):,}"
        if len(lines[at]) > MAX_MESSAGE_BYTES:
            reason = TOO_LONG
        if reason:
            faults[len(numbers)] = reason
            row, n_lines = [""] * width, 1
        cells += row[:width]
        numbers.append(first_line + at)
        at += n_lines
    return cells, numbers, ""

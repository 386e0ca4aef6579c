"""Blocks of JSON Lines to columns."""

import re
from collections.abc import Iterable, Iterator

from driftline.errors import DriftlineError
from driftline.records.blocks import Block, Rows
from driftline.records.shapes import Parser

_RECORD_START = re.compile(r' *(\{\s*["}]|\[[^\[\]{]*\]\s*$)')
_ONE_DOCUMENT = re.compile(r"\s*(\[\s*[\[{]|[\[{] *\n)")
_SAMPLE_LINES = 20


def is_json_lines(text: str) -> bool:
    if _ONE_DOCUMENT.match(text):
        raise DriftlineError(
            "it is one JSON array or indented JSON, where JSON Lines has a record on each line; "
            "convert it with jq -c '.[]' or jq -c ."
        )
    lines = list(filter(str.strip, text.lstrip().split("\n", _SAMPLE_LINES)[:_SAMPLE_LINES]))
    n_records = sum(bool(_RECORD_START.match(line)) for line in lines)
    return n_records > 0 and (3 * n_records >= len(lines) or bool(_RECORD_START.match(lines[0])))


def json_rows(blocks: Iterable[Block]) -> Iterator[Rows]:
    parser = Parser()
    for block in blocks:
        messages = block.text.encode().split(b"\n")[:-1]
        lines: range | list[int] = range(block.first_line, block.first_line + len(messages))
        if not all(map(bytes.strip, messages)):
            lines = [line for line, message in zip(lines, messages, strict=True) if message.strip()]
            messages = list(filter(bytes.strip, messages))
        yield Rows(parser.parse(messages), lines, block)

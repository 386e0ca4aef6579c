"""Text files of messages: JSON Lines, line protocol, and JSON that is indented or one array."""

import io
import json
import re
from collections.abc import Iterable, Iterator

from driftline.errors import DriftlineError
from driftline.records.files.blocks import BLOCK_CHARACTERS, Block, Rows
from driftline.records.formats import line_protocol
from driftline.records.limits import MAX_MESSAGE_BYTES

_RECORD_START = re.compile(r' *(\{\s*["}]|\[[^\[\]{]*\]\s*$)')
_DOCUMENT_START = re.compile(rb"(?:\xef\xbb\xbf)?\s*(\[\s*[\[{]|[\[{][ \r]*\n)")
_BETWEEN = re.compile(r"[\s,\]]*")
_SAMPLE_LINES = 20


def _sample(text: str) -> list[str]:
    return list(filter(str.strip, text.lstrip().split("\n", _SAMPLE_LINES)[:_SAMPLE_LINES]))


def is_json_lines(text: str) -> bool:
    lines = _sample(text)
    n_records = sum(bool(_RECORD_START.match(line)) for line in lines)
    return n_records > 0 and (3 * n_records >= len(lines) or bool(_RECORD_START.match(lines[0])))


def is_line_protocol(text: str) -> bool:
    lines = _sample(re.sub(r"(?m)^#.*\n", "", text))
    return 2 * sum(map(line_protocol.recognises, lines)) >= max(len(lines), 1)


def is_json_document(start: bytes) -> bool:
    return bool(_DOCUMENT_START.match(start))


def line_rows(blocks: Iterable[Block], *, has_comments: bool) -> Iterator[Rows]:
    for block in blocks:
        messages = list(map(bytes.rstrip, io.BytesIO(block.text.encode())))
        lines: range | list[int] = range(block.first_line, block.first_line + len(messages))
        if has_comments:
            messages = [b"" if message.startswith(b"#") else message for message in messages]
        if not all(messages):
            lines = [line for line, message in zip(lines, messages, strict=True) if message]
            messages = list(filter(None, messages))
        yield Rows(messages, lines, block.is_last)


def json_values(reader: io.TextIOWrapper) -> Iterator[tuple[int, bytes]]:
    """The items of an array, or values that follow one another, each with its first line."""
    find_end = json.JSONDecoder().raw_decode
    text = reader.read(BLOCK_CHARACTERS)
    line, counted, at = 1, 0, text.index("[") + 1 if text.lstrip().startswith("[") else 0
    while True:
        at = _BETWEEN.match(text, at).end()  # type: ignore[union-attr]
        line, counted = line + text.count("\n", counted, at), at
        try:
            end = find_end(text, at)[1]
        except (ValueError, RecursionError):
            more = reader.read(BLOCK_CHARACTERS) if len(text) - at <= MAX_MESSAGE_BYTES else ""
            if not more and at < len(text):
                raise DriftlineError(f"the JSON from line {line} on is not valid, or too long for a record") from None
            if not more:
                return
            text, counted, at = text[at:] + more, 0, 0
            continue
        yield line, text[at:end].encode()
        at = end

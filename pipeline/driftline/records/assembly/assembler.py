"""Parsed messages to one batch: the path that Kafka and files share, so that live equals file."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from driftline.records.account import Account
from driftline.records.assembly.choices import Choices
from driftline.records.assembly.plain import PlainAssembler
from driftline.records.assembly.points import PointAssembler
from driftline.records.assembly.times import Clock, Stamps
from driftline.records.batch import Batch, Origin, concatenate, trim
from driftline.records.formats.spec import PLAIN
from driftline.records.limits import LIST_FIELDS, NOT_CHOSEN, list_names
from driftline.records.parsing.columns import Coded, Columns
from driftline.records.parsing.parser import Parsed, Places
from driftline.records.parsing.recogniser import Recogniser
from driftline.records.roles import unmark
from driftline.settings import Reading

Keys = Sequence[bytes | None] | None


class Assembler:
    """For one topic or file, whose name is the family of its plain records."""

    def __init__(self, family: str, reading: Reading, account: Account) -> None:
        self._account = account
        clock, choices = Clock(reading.timezone, reading.date_order), Choices(reading, account)
        self.recogniser = Recogniser(reading.format, choices.wants_name)
        self.plain = PlainAssembler(family, choices, clock)
        self._points = {
            spec: PointAssembler(spec, Choices(reading, account, spec), clock) for spec in self.recogniser.formats
        }

    def assemble(self, parsed: Parsed, origin: Origin, keys: Keys, default_ms: Stamps) -> Batch:
        """The usable records in order, each with its message's index as its offset. A file has no `keys`.

        `parsed.faults` gains the reasons against the other messages. A message is used whole or not at
        all, so that sending its dead letter in again doubles nothing.
        """
        batches = []
        for name, batch, rows, places in self._groups(parsed, keys, default_ms):
            batch = batch._replace(origins=[origin], offset=places.message, part=places.part)
            batches.append(self._without_faults(batch, rows.faults, parsed.faults) if rows.faults else batch)
            if batches[-1].size:
                self._account.formats[name] += batches[-1].size
        batch = concatenate(batches)
        if len(batches) > 1 and (parsed.points or parsed.plain.size):
            batch = batch.take(np.lexsort((batch.part, batch.offset)))
        if parsed.faults and (is_refused := np.isin(batch.offset, list(parsed.faults))).any():
            batch = trim(batch.take(np.flatnonzero(~is_refused)))
        return batch

    def _groups(self, parsed: Parsed, keys: Keys, default_ms: Stamps) -> Iterator[tuple[str, Batch, Columns, Places]]:
        if parsed.plain.size or not (parsed.points or parsed.packed):
            # Among a file's plain rows, one with no time is a bad row.
            stamps = None if keys is None else _pick(default_ms, parsed.places)
            batch = self.plain.assemble(parsed.plain, keys and _pick(keys, parsed.places), stamps)
            yield PLAIN, batch, parsed.plain, parsed.places
        for spec, points, places in parsed.points:
            rows = Columns(len(places.message), {}, {})
            yield spec.name, self._points[spec].assemble(points, rows, _pick(default_ms, places)), rows, places
        for packed, index in parsed.packed:
            rows = Columns(len(packed.time), {}, {})
            places = Places(np.full(rows.size, index), np.arange(rows.size, dtype=np.int32))
            yield "packed", self.plain.assemble_packed(packed, rows), rows, places

    def _without_faults(self, batch: Batch, by_row: dict[int, str], by_message: dict[int, str]) -> Batch:
        starts = batch.starts()
        for row, reason in sorted(by_row.items()):
            if reason == NOT_CHOSEN:
                self._account.not_chosen += 1
            elif (message := int(batch.offset[row])) not in by_message:
                if reason.endswith(LIST_FIELDS):
                    codes = batch.field[starts[row] : starts[row] + batch.width[row]].tolist()
                    reason += list_names([unmark(batch.fields[code].name)[0] for code in codes])
                by_message[message] = reason
        return trim(batch.take(np.delete(np.arange(batch.size), list(by_row))))


def _pick(by_message: Sequence[Any] | np.ndarray, places: Places) -> Any:
    """What belongs to each record's message."""
    if len(places.message) == len(by_message) and places.part.max(initial=-1) < 0:
        return by_message
    if isinstance(by_message, np.ndarray | Coded):
        return by_message.take(places.message)
    return [by_message[index] for index in places.message.tolist()]

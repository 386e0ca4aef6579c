"""What a field's name and role say about it, before any value is seen."""

import hashlib
import re
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from driftline.records.roles import Role, unmark
from driftline_models.table import Field

# How a field's cells are treated. Those from AMOUNT on need the stream's past.
# An AMOUNT is a known gauge in a batch that has flows. In a record that is no flow, it passes as it is.
AS_IS, DESTINATION, PORT, FAILED, PEER, AMOUNT, GUESSED, NAMED_LIKE_ID, COUNTER, SUM = range(10)
FLOW_COUNTS = ("recent.connections", "recent.destinations", "recent.ports")
FLOW_FEATURES = (*(f"log10({name})" for name in FLOW_COUNTS), "recent.failed_share")

_TREATMENTS = {
    Role.GAUGE: AS_IS,
    Role.COUNTER: COUNTER,
    Role.SUM: SUM,
    Role.DESTINATION: DESTINATION,
    Role.PORT: PORT,
    Role.FAILED: FAILED,
    Role.PEER: PEER,
}
_WORD_BREAK = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|[\W_]+")
_IDENTIFYING = re.compile(
    r"(?<!_per)_(id|uid|gid|uuid|guid|pid|ppid|pgid|tid|[sd]?port|srcport|dstport|vlan|asn|serial|seq|seqno|seqnum"
    r"|(seq|sequence|serial|port|row|line)_(no|nr|num|number)|sequence|timestamp(_[mun]?s)?|ts"
    r"|(created|updated|modified|received|sent|started|ended)_at)$"
)


class Plan(NamedTuple):
    """For one list of fields. The arrays have an entry for each."""

    treatment: np.ndarray  # int8
    key: np.ndarray  # int64, a hash of the marked name, which is the same in every batch and every process
    level: np.ndarray  # int32, into `features`: what the value itself is called
    rate: np.ndarray  # int32, into `features`: what its rate, mean or recent total is called
    divisor: np.ndarray  # int32, for a histogram's sum: the field that counts, or -1
    features: list[Field]  # FLOW_FEATURES come first
    signature: int  # of the whole list; never 0
    is_marked: bool
    has_flows: bool
    has_traffic: bool  # flows, or other records with a peer


@lru_cache(maxsize=64)
def plan_for(fields: tuple[Field, ...]) -> Plan:
    features = {Field(False, name): code for code, name in enumerate(FLOW_FEATURES)}
    has_flows = any(_read(field, False).treatment == DESTINATION for field in fields)
    readings = [_read(field, has_flows) for field in fields]
    counters = {r.level.name: code for code, r in enumerate(readings) if r.treatment == COUNTER}
    keys = np.array([r.key for r in readings], np.int64)
    return Plan(
        np.array([r.treatment for r in readings], np.int8),
        keys,
        np.array([features.setdefault(r.level, len(features)) for r in readings], np.int32),
        np.array([features.setdefault(r.rate, len(features)) for r in readings], np.int32),
        np.array([counters.get(r.divisor, -1) for r in readings], np.int32),
        list(features),
        _hash(keys.tobytes()) | 1,
        any(r.level != field for r, field in zip(readings, fields, strict=True)),
        has_flows,
        has_flows or any(r.treatment == PEER for r in readings),
    )


class _Reading(NamedTuple):
    treatment: int
    key: int
    level: Field
    rate: Field
    divisor: str


@lru_cache(maxsize=16_384)
def _read(field: Field, has_flows: bool) -> _Reading:
    name, role, argument = unmark(field.name)
    rate = name if role is Role.SUM else f"rate({name})"
    if role is Role.GAUGE and has_flows:
        treatment, rate = AMOUNT, f"log10(recent.{name})"
    elif role:
        treatment = _TREATMENTS[role]
    elif field.is_text:
        treatment = AS_IS
    else:
        words = _WORD_BREAK.sub("_", f"_{name}").lower().rstrip("_")
        treatment = NAMED_LIKE_ID if _IDENTIFYING.search(words) else GUESSED
    key = _hash(bytes([field.is_text]) + field.name.encode())
    return _Reading(treatment, key, Field(field.is_text, name), Field(False, rate), argument)


def _hash(data: bytes) -> int:
    return int.from_bytes(hashlib.blake2b(data, digest_size=8).digest(), "little", signed=True)

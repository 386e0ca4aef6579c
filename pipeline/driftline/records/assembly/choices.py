"""What the settings, and then the format, make of each field and each stream."""

from collections.abc import Mapping
from functools import lru_cache

from driftline.records.account import LEFT_OUT, Account
from driftline.records.formats.spec import Format, Kind
from driftline.records.patterns import matches, with_nested
from driftline.records.roles import Role, harmless, mark
from driftline.settings import Reading

_NO_FORMAT = Format(name="")


def chosen_tags(reading: Reading) -> tuple[str, ...]:
    """The tags by which --include and --exclude choose."""
    return tuple(pattern.partition("=")[0] for pattern in reading.include + reading.exclude if "=" in pattern)


class Choices:
    def __init__(self, reading: Reading, account: Account, spec: Format = _NO_FORMAT) -> None:
        short = spec.short
        self.account, self._spec = account, spec
        self.key = tuple(dict.fromkeys(map(short, reading.key)))
        self.tags = tuple(dict.fromkeys(map(short, reading.key + reading.tag + chosen_tags(reading))))
        self.time = reading.time and short(reading.time)
        self.label = reading.label and short(reading.label)
        self.kind = lru_cache(4096)(spec.kind)
        self.feature = lru_cache(1 << 16)(self._feature)
        self._ignore = with_nested(map(short, reading.ignore))
        self._counter, self._gauge = tuple(map(short, reading.counter)), tuple(map(short, reading.gauge))
        self._include, self._exclude = _by_tag(reading.include, spec), _by_tag(reading.exclude, spec)
        self.reserved = dict.fromkeys(self.tags, "tag") | dict.fromkeys(self.key, "key")
        self.reserved |= {name: use for use, name in (("time", self.time), ("label", self.label)) if name}

    def wants_name(self, name: str) -> bool:
        """Whether a measurement is chosen."""
        return matches(self._include.get(None, ("*",)), name) and not matches(self._exclude.get(None, ()), name)

    def wants_tags(self, tags: Mapping[str, str]) -> bool:
        def agree(by_tag: dict[str | None, tuple[str, ...]]) -> list[bool]:
            return [matches(patterns, tags.get(tag, "")) for tag, patterns in by_tag.items() if tag is not None]

        return not (self._include or self._exclude) or (all(agree(self._include)) and not any(agree(self._exclude)))

    def see(self, name: str, *spellings: str) -> None:
        self.account.see(name, [prefix + each for prefix in ("", *self._spec.prefixes) for each in (name, *spellings)])

    def ignores(self, *spellings: str) -> bool:
        return matches(self._ignore, *spellings)

    def _feature(self, name: str, measurement: str = "", role: Role | None = None) -> str | None:
        """The field's name with its role, or None if it is no feature. `role` is what its message states."""
        kind = self.kind(measurement)
        spellings = (name, f"{measurement}.{name}") if measurement else (name,)
        self.see(name, *spellings)
        is_counter, is_gauge = matches(self._counter, *spellings), matches(self._gauge, *spellings)
        if name in self.reserved:
            other_use = self.reserved[name], f"--{self.reserved[name]}"
        elif self.ignores(*spellings):
            other_use = LEFT_OUT, "--ignore"
        elif role in (None, Role.GAUGE, Role.COUNTER) and (is_counter or is_gauge) and not self._is_taken(kind, name):
            # Of `--gauge '*' --counter bytes`, the one that names the field wins.
            is_counter = is_counter and (not is_gauge or not set(self._counter).isdisjoint(spellings))
            return mark(harmless(name), Role.COUNTER if is_counter else Role.GAUGE)
        else:
            role = role or _flow_role(kind, name)
            if not (use := self._use_in_format(kind, name, is_known=role is not None)):
                role, name = role or _number_role(kind, name), harmless(name)
                if role is Role.SUM:
                    return mark(f"mean({name})", role, name)
                return mark(name, role) if role else name
            other_use = use, f"by the {self._spec.name} format"
        self.account.note(name, *other_use)
        return None

    def _is_taken(self, kind: Kind, name: str) -> bool:
        """Whether the format needs the field for something that --counter and --gauge do not undo."""
        return bool(_flow_role(kind, name)) or self._use_in_format(kind, name, is_known=False) not in (None, LEFT_OUT)

    def _use_in_format(self, kind: Kind, name: str, *, is_known: bool) -> str | None:
        if is_known and name not in kind.ignore:
            return None
        if name in kind.time:
            return LEFT_OUT if self.time else "time"
        if self._spec.reader == "fields" and not self._spec.value and matches(kind.key + kind.tag, name):
            return "key" if matches(kind.key, name) and not self.key else "tag"
        is_kept = matches(kind.keep or ("*",), name) and not matches(with_nested(kind.ignore), name)
        return None if is_kept else LEFT_OUT


def _flow_role(kind: Kind, name: str) -> Role | None:
    named = (Role.DESTINATION, kind.destination), (Role.PORT, kind.port), (Role.PEER, kind.peer)
    return next((role for role, names in named if name in names), None)


def _number_role(kind: Kind, name: str) -> Role | None:
    return Role.GAUGE if matches(kind.gauge, name) else Role.COUNTER if matches(kind.counter, name) else None


def _by_tag(patterns: tuple[str, ...], spec: Format) -> dict[str | None, tuple[str, ...]]:
    """Patterns for each tag's value, and under None for the measurement."""
    grouped: dict[str | None, tuple[str, ...]] = {}
    for pattern in patterns:
        name, equals, value = pattern.partition("=")
        tag = spec.short(name) if equals else None
        grouped[tag] = (*grouped.get(tag, ()), value if equals else name)
    return grouped

"""What decoding did with the input, kept so that people can be told. It never changes a result."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from driftline.records.limits import list_names

_MAX_NOTES = 20_000
_MAX_NAMES = 100_000
_NAMES_SHOWN = 8
_REASONS_SHOWN = 6
LEFT_OUT = "left out"
_HEADINGS = {
    "key": "Streams are named by",
    "tag": "Tags",
    "time": "Time",
    "label": "Label",
    "number": "Numbers",
    "rate": "Counters, as rates",
    "mean": "Histograms, as means",
    "flow": "Flows, as each source's recent behaviour",
    "category": "Categories",
}

# Scoring's use and reason for each field that reaches it, by family and name.
Verdicts = Mapping[tuple[str, str], tuple[str, str]]


class Note(NamedTuple):
    name: str
    use: str
    reason: str


class Account:
    def __init__(self) -> None:
        self.formats: Counter[str] = Counter()  # records of each
        self.not_chosen = 0  # records that --include or --exclude skipped
        self.names: dict[str, str] = {}  # of all fields and tags, by each spelling that an option may use
        self._notes: dict[Note, None] = {}

    def see(self, name: str, spellings: Iterable[str]) -> None:
        if len(self.names) < _MAX_NAMES:
            self.names |= dict.fromkeys(spellings, name)

    def note(self, name: str, use: str, reason: str) -> None:
        """Say why a field is no feature."""
        if len(self._notes) < _MAX_NOTES:
            self._notes[Note(name, use, reason)] = None

    def notes(self, verdicts: Verdicts) -> list[Note]:
        """Every field's use."""
        notes = {*self._notes, *(Note(name, *verdict) for (_, name), verdict in verdicts.items())}
        order = {use: rank for rank, use in enumerate(_HEADINGS)}
        return sorted(notes, key=lambda note: (order.get(note.use, len(order)), note))

    def lines(self, verdicts: Verdicts) -> list[str]:
        """The same in a few lines."""
        groups: defaultdict[str, dict[str, None]] = defaultdict(dict)
        reasons: dict[str, None] = {}
        for name, use, reason in self.notes(verdicts):
            if use == LEFT_OUT and len(reasons) < _REASONS_SHOWN:
                reasons[reason] = None
            heading = f"Left out ({reason})" if use == LEFT_OUT and reason in reasons else use.capitalize()
            groups[_HEADINGS.get(use, heading)][name] = None
        lines = [f"Format: {', '.join(sorted(self.formats))}"] if self.formats.keys() - {"plain"} else []
        lines += [f"{heading}: {list_names(list(names), _NAMES_SHOWN)}" for heading, names in groups.items()]
        return lines + [f"Records skipped by --include or --exclude: {self.not_chosen:,}"] * bool(self.not_chosen)

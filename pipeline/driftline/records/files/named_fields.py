"""The fields that options name, matched with a file's own."""

from collections import defaultdict
from collections.abc import Collection

from driftline.errors import DriftlineError
from driftline.records.assembly.choices import chosen_tags
from driftline.records.limits import list_names, quote
from driftline.records.parsing.columns import Columns
from driftline.records.patterns import matches, with_nested
from driftline.settings import Reading


class NamedFields:
    """A file's fields may differ in letter case from the options, and from other `known` names."""

    def __init__(self, reading: Reading, known: Collection[str] = ()) -> None:
        named = {
            "--key": reading.key,
            "--time": [reading.time],
            "--label": [reading.label],
            "--tag": reading.tag,
            "--ignore": reading.ignore,
            "--counter": reading.counter,
            "--gauge": reading.gauge,
            "--include or --exclude": chosen_tags(reading),
        }
        self._unseen = [(option, name) for option in named for name in named[option] if name is not None]
        self._wanted = {*known, *(name for _, name in self._unseen)}
        self._unmatched = sorted(self._wanted)
        self._renames: dict[str, str] = {}

    def match(self, columns: Columns, *, has_all_fields: bool) -> None:
        """Rename plain columns to the options' spelling, and refuse an option that names none."""
        alike = defaultdict(list)
        for name in columns.named.keys() - self._wanted:
            alike[name.lower()].append(name)
        for wanted in list(self._unmatched):
            if wanted in columns.named:
                self._unmatched.remove(wanted)
            elif len(alike[wanted.lower()]) == 1:
                self._renames[alike[wanted.lower()].pop()] = wanted
                self._unmatched.remove(wanted)
        names = {self._renames.get(name, name): name for name in columns.named}
        self.check(names, has_all_fields=has_all_fields)
        for name, wanted in self._renames.items():
            if name in columns.named:
                columns.named[wanted] = columns.named.pop(name)

    def check(self, names: dict[str, str], *, has_all_fields: bool) -> None:
        """`names` has the fields by each spelling that an option may use."""
        for option, wanted in list(self._unseen) if names else ():
            patterns = {"--ignore": with_nested([wanted]), "--counter": (wanted,), "--gauge": (wanted,)}.get(option, ())
            if wanted in names or matches(patterns, *names):
                self._unseen.remove((option, wanted))
            elif has_all_fields or option in ("--key", "--time"):  # others may come late, but all records need these
                listed = list_names(list(dict.fromkeys(names.values())))
                raise DriftlineError(f"{option} {quote(wanted)} is not a field; its fields are: {listed}")

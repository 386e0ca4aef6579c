"""The fields that options name, matched with a file's own."""

from driftline.errors import DriftlineError
from driftline.records.assembly.choices import chosen_tags
from driftline.records.limits import list_names, quote
from driftline.records.parsing.columns import Columns
from driftline.records.patterns import matches, with_nested
from driftline.settings import Reading


class NamedFields:
    """A file's fields may differ from the options in letter case."""

    def __init__(self, reading: Reading) -> None:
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
        self._wanted = {name for _, name in self._unseen}
        self._renames: dict[str, str] = {}

    def match(self, columns: Columns, *, has_all_fields: bool) -> None:
        """Rename columns to the options' spelling, and refuse an option that names none."""
        names = list(columns.named)
        if not names:
            return
        for option, wanted in list(self._unseen):
            alike = [name for name in names if name.lower() == wanted.lower() and name not in self._wanted]
            patterns = {"--ignore": with_nested([wanted]), "--counter": (wanted,), "--gauge": (wanted,)}.get(option, ())
            if wanted not in names and len(alike) == 1:
                self._renames[alike[0]] = wanted
            elif wanted not in names and not matches(patterns, *names):
                # In JSON Lines an optional field may first come late, but every record needs these two.
                if has_all_fields or option in ("--key", "--time"):
                    raise DriftlineError(
                        f"{option} {quote(wanted)} is not a field; its fields are: {list_names(names)}"
                    )
                continue
            self._unseen.remove((option, wanted))
        for name, wanted in self._renames.items():
            if name in columns.named:
                columns.named[wanted] = columns.named.pop(name)

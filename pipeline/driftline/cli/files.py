"""Reading and writing the files that commands are given."""

import os
import re
import sys
from collections.abc import Collection, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO, TypeVar

from driftline.cli.terminal import counted, progress_bar, say
from driftline.errors import DriftlineError

if TYPE_CHECKING:
    from driftline_models.ghsog import Model

BAD_ROWS_STATUS = 3
BAD_ROWS_SHOWN = 20

Chunk = TypeVar("Chunk", bound=Any)


class Source:
    """Shows progress through a file, and reports its bad rows."""

    def __init__(self, path: Path) -> None:
        self._path, self._bad_rows = path, 0

    def watch(self, chunks: Iterable[Chunk]) -> Iterator[Chunk]:
        with progress_bar(self._path) as show:
            for chunk in chunks:
                for line, reason in chunk.bad_rows[: max(BAD_ROWS_SHOWN - self._bad_rows, 0)]:
                    say(f"{self._path}, line {line}: {reason}")
                self._bad_rows += len(chunk.bad_rows)
                yield chunk
                show(chunk.bytes_read)

    def exit_status(self) -> int:
        if self._bad_rows:
            say(f"{counted(self._bad_rows, 'row')} could not be used")
        return BAD_ROWS_STATUS if self._bad_rows else 0


def check_distinct(*paths: Path | None) -> None:
    """Refuse to write over an input, or one output over another."""
    seen = set()
    for path in paths:
        if path and str(path) != "-" and (path.is_file() or not path.exists()):
            if path.resolve() in seen:
                raise DriftlineError(f"{path} is given twice, and writing to it would destroy it")
            seen.add(path.resolve())


def open_output(path: Path | None) -> AbstractContextManager[BinaryIO]:
    return nullcontext(sys.stdout.buffer) if path is None or str(path) == "-" else path.open("wb")


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` only once it is whole."""
    draft = path.with_name(f"{path.name}.{os.getpid()}.part")
    try:
        with draft.open("wb") as file:
            yield file
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def load_model(path: Path) -> "Model":
    from driftline_models.ghsog import Model

    try:
        return Model.from_bytes(path.read_bytes())
    except ValueError as error:
        raise DriftlineError(f"{path}: {error}") from error


def source_names(fields: Iterable[Any]) -> list[str]:
    """The names in a file that these features come from."""
    return list(dict.fromkeys(re.sub(r"^rate\((.*)\)$", r"\1", field.name) for field in fields))


def check_fit(model: "Model", fields: Collection[Any], path: Path) -> None:
    from driftline.records.limits import list_names

    wanted, present = source_names(model.fields), set(source_names(fields))
    if set(model.fields).isdisjoint(fields):
        raise DriftlineError(f"{path} has none of the model's features, which are: {list_names(wanted, 10)}")
    if absent := [name for name in wanted if name not in present]:
        say(f"{path} starts without these features of the model, which count as missing: {list_names(absent, 10)}")

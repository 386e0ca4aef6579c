"""Batches written by hand, roles included, and read back as plain rows."""

import numpy as np

from driftline.records.batch import Batch, Origin, Stream
from driftline.scoring.derived import derive
from driftline_models.table import Field
from tests.support.telemetry import START

STEP_S = 10.0


def batch_of(rows):
    """A row's `time`, `host` and `family` are no fields."""
    streams, fields, texts, cells, width = {}, {}, {}, [], []
    stream = [streams.setdefault(Stream(row.get("family", "f"), row.get("host", "a")), len(streams)) for row in rows]
    for row in rows:
        own = {Field(isinstance(v, str), k): v for k, v in row.items() if k not in ("time", "host", "family")}
        for field, value in sorted(own.items()):
            number = texts.setdefault(value, len(texts)) if field.is_text else value
            cells.append((fields.setdefault(field, len(fields)), number))
        width.append(len(own))
    field, value = np.array(cells, float).reshape(-1, 2).T
    none = np.full(len(rows), -1, np.int32)
    return Batch(
        *([Origin("f")], list(streams), list(fields), list(texts)),
        origin=none + 1,
        offset=np.arange(len(rows)),
        part=none,
        stream=np.array(stream, np.int32),
        time=np.array([row["time"] for row in rows], float),
        label=none,
        width=np.array(width, np.int32),
        field=field.astype(np.int32),
        value=value.copy(),
    )


def rows_of(batch):
    assert len(set(batch.fields)) == len(batch.fields)
    cells = iter(zip((batch.fields[code] for code in batch.field), batch.value.tolist(), strict=True))
    return [
        {f.name: batch.texts[int(v)] if f.is_text else v for f, v in (next(cells) for _ in range(width))}
        for width in batch.width
    ]


def regular(**columns):
    """Rows of one stream, `STEP_S` apart."""
    rows = zip(*columns.values(), strict=True)
    return [{"time": START + i * STEP_S, **dict(zip(columns, row, strict=True))} for i, row in enumerate(rows)]


def features(rows):
    """What the models see of these rows."""
    return rows_of(next(derive([batch_of(rows)])))

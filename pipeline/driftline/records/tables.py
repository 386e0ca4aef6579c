"""A batch as one dense table, for work that has no streams: training and classifying."""

from collections.abc import Sequence

import numpy as np

from driftline.records.batch import Batch
from driftline_models.table import Field, Table


def to_table(batch: Batch, fields: Sequence[Field]) -> Table:
    column_of = {field: column for column, field in enumerate(fields)}
    columns = np.array([column_of.get(field, -1) for field in batch.fields], int)[batch.field]
    rows = np.repeat(np.arange(batch.size), batch.width)
    wanted = (columns >= 0) & ~np.isnan(batch.value)
    values = np.full((batch.size, len(fields)), np.nan)
    values[rows[wanted], columns[wanted]] = batch.value[wanted]
    return Table(fields, values, batch.texts)


def labels_of(batch: Batch) -> list[str | None]:
    return np.array([*batch.texts, None], object)[batch.label].tolist()

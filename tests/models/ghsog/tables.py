"""Tables for the GHSOG's tests."""

import numpy as np

from driftline_models.table import Field, Table

# Three modes of eight gauges, whose noise has a standard deviation of 1.
CENTRES = np.random.default_rng(42).normal(50, 12, (3, 8))
NAMES = np.array(["web", "db", "batch"], object)


def gauges(values):
    values = np.asarray(values, float)
    return Table([Field(False, f"g{column}") for column in range(values.shape[1])], values)


def modes(n_records, seed=0, centres=CENTRES):
    """A table in which the modes take turns, and each record's mode."""
    mode = np.arange(n_records) % len(centres)
    return gauges(centres[mode] + np.random.default_rng(seed).normal(size=(n_records, centres.shape[1]))), mode


def with_text(table, name, column):
    texts = [*table.texts, *sorted({text for text in column if text is not None})]
    code_of = {text: code for code, text in enumerate(texts)}
    codes = [code_of.get(text, np.nan) for text in column]
    return Table([*table.fields, Field(True, name)], np.column_stack([table.values, codes]), texts)


def rows_of(table, rows):
    return table._replace(values=table.values[rows])


def labels_of(model, table):
    return np.array([model.label(node) for node in model.classify(table).node], object)


def paths_of(model, table):
    return [model.path(node) for node in model.classify(table).node]

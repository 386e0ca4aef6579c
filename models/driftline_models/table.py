"""Records as a dense array with named columns."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np


class Field(NamedTuple):
    """A named value in records. Sorting puts numbers before text."""

    is_text: bool
    name: str


class Table(NamedTuple):
    fields: Sequence[Field]
    values: np.ndarray  # (n_records, n_fields) float64; NaN is missing, and text is an index into `texts`
    texts: Sequence[str] = ()

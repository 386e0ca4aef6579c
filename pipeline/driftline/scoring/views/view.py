"""A view, as the `views` topic holds it. Arrays are little-endian bytes, which are small and quick to make."""

from functools import cache

import msgspec
import numpy as np

from driftline.scoring.events import Event


@cache
def row_type(width: int) -> np.dtype:
    """One record. Its score is negated if it is an anomaly, and NaN in warm-up."""
    return np.dtype([("time", "<f8"), ("score", "<f4"), ("cluster", "<f4"), ("values", "<f4", (width,))], align=True)


class Shape(msgspec.Struct, array_like=True):
    """A cluster, in the view's features."""

    id: int
    share: float
    mean: bytes  # (n_features,) float32
    deviation: bytes  # (n_features,) float32
    correlation: bytes  # (n_features, n_features) float16


class View(msgspec.Struct, omit_defaults=True):
    key: bytes
    stream: str
    family: str | None = None  # None if there is no such stream
    features: list[str] = []
    records: bytes = b""  # (n_records,) of `row_type`, in order of arrival
    band: bytes = b""  # (2, n_records, n_features) float32: the low and the high end of what is expected
    # Only in the view of a stream:
    tags: dict[str, str] = {}
    left_out: int = 0  # numeric features beyond those shown
    clusters: list[Shape] = []
    shifts: bytes = b""  # (n_records, n_features) float32: what brings each value to the time of day of the clusters
    trail: bytes = b""  # of `row_type`: where clusters were at earlier times


def incident_key(event: Event) -> bytes:
    return msgspec.json.encode([event.state, event.incident])


def stream_key(family: str, name: str) -> bytes:
    return msgspec.json.encode(["stream", family, name])

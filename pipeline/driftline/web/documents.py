"""What the page's scripts are given, the same from a server and in a report."""

from collections.abc import Iterable
from typing import Any

import msgspec
import numpy as np
import orjson

from driftline.scoring.events import Report
from driftline.scoring.views import View
from driftline.scoring.views.view import row_type
from driftline.web.board import Board
from driftline_models.ghsog import Model

Document = dict[str, Any]


def to_json(document: object) -> bytes:
    """NaN and infinity become null."""
    return orjson.dumps(document, default=_plain, option=orjson.OPT_SERIALIZE_NUMPY)


def _plain(value: Any) -> Any:
    """orjson writes only arrays that are contiguous."""
    return np.ascontiguousarray(value) if isinstance(value, np.ndarray) else msgspec.to_builtins(value)


def incident(board: Board, report: Report, views: Iterable[View]) -> Document:
    """`report` is its latest event. Views are in order: of its opening, then of its closing."""
    row = board.rows[report.event.incident]
    return {
        "row": row,
        "event": report.event,
        "family": report.family,
        "views": [_series(view) for view in views],
        "together": board.together(row.incident),
    }


def stream(view: View) -> Document:
    width = len(view.features)
    trail = np.frombuffer(view.trail, row_type(width))
    clusters = [
        {
            "id": shape.id,
            "share": shape.share,
            "mean": np.frombuffer(shape.mean, "<f4"),
            "deviation": np.frombuffer(shape.deviation, "<f4"),
            "correlation": np.frombuffer(shape.correlation, "<f2").astype(float).round(3).reshape(width, width),
            "trail": [
                {"time": mark["time"], "mean": mark["values"].copy()}
                for mark in np.sort(trail[trail["cluster"] == shape.id], order="time")
            ],
        }
        for shape in view.clusters
    ]
    details = {"stream": view.stream, "family": view.family, "tags": view.tags, "left_out": view.left_out}
    series = _series(view)
    shifts = np.frombuffer(view.shifts, "<f4").reshape(len(series["time"]), width)
    return details | series | {"clusters": clusters, "shifts": shifts if shifts.any() else None}


def hierarchy(family: str, version: int, model: Model) -> Document:
    nodes = [
        {
            "path": model.path(node.node),
            "share": node.share,
            "label": node.label,
            "traits": [trait._asdict() for trait in node.features],
        }
        for node in model.describe()
    ]
    return {"family": family, "version": version, "nodes": nodes}


def _series(view: View) -> Document:
    records = np.frombuffer(view.records, row_type(len(view.features)))
    low, high = np.frombuffer(view.band, "<f4").reshape(2, len(records), len(view.features))
    return {
        "time": records["time"].tolist(),
        "score": np.abs(records["score"]).astype(float).round(2),
        "anomaly": records["score"] < 0,
        "cluster": records["cluster"].astype(int),
        "features": [
            {"name": name, "value": records["values"][:, i], "low": low[:, i], "high": high[:, i]}
            for i, name in enumerate(view.features)
        ],
    }

"""A Gaussian mixture for each stream, whose weights decay with time (after Nissenbaum's decayed EM)."""

from driftline_models.mixture.layout import new_row, new_scratch
from driftline_models.mixture.state import Cluster, clusters_of, process, restore, settings_of, widen
from driftline_models.mixture.step import (
    assign,
    cluster_age,
    cluster_id,
    cluster_mean,
    cluster_share,
    cluster_variance,
    distance,
    learn,
    present_features,
    residual,
    slots_of,
)

__all__ = [
    "Cluster",
    "assign",
    "cluster_age",
    "cluster_id",
    "cluster_mean",
    "cluster_share",
    "cluster_variance",
    "clusters_of",
    "distance",
    "learn",
    "new_row",
    "new_scratch",
    "present_features",
    "process",
    "residual",
    "restore",
    "settings_of",
    "slots_of",
    "widen",
]

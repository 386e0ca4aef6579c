"""Copying a stream's state into a row with more features."""

import numpy as np

from driftline_models import mixture
from driftline_models.detector.state import FEATURE, Parts, Shape, at_features
from driftline_models.lanes import LANES, blocks_for


def _covariances(parts: Parts, shape: Shape) -> np.ndarray:
    """(n_groups, group, group or more)"""
    return parts.relations.reshape(-1, 2 * shape.group + 1, blocks_for(shape.group) * LANES)[:, : shape.group]


def widen(old: Parts, old_shape: Shape, new: Parts, shape: Shape) -> None:
    """Fill the fresh row `new`. Its added numbers follow the old numbers, and its added texts the old texts."""
    known, n_texts = old_shape.n_numbers, len(old.texts)
    places = np.r_[:known, shape.n_numbers : shape.n_numbers + n_texts]
    own_format = new.stream["format"][0]
    new.stream[:], new.tails[:] = old.stream, old.tails
    new.stream["format"], new.stream["until_inversion"] = own_format, 0
    for name in FEATURE.names or ():
        new.features[name][at_features(places)] = old.features[name][at_features(np.arange(len(places)))]
    new.texts[:n_texts] = old.texts
    new.mixture[:] = mixture.widen(old.mixture, shape.n_numbers)
    if known and shape.daily_slots == old_shape.daily_slots:  # or else the patterns are learned anew
        patterns = old.patterns.reshape(-1, blocks_for(known))
        new.patterns.reshape(len(patterns), -1)[:, : blocks_for(known)] = patterns
        new.slots.reshape(-1, shape.n_numbers)[:, :known] = old.slots.reshape(-1, known)

    # Pairs of features keep their covariance if they share a group both before and after.
    (old_group, old_at), (group, at) = (
        np.divmod(np.arange(len(places)), old_shape.group),
        np.divmod(places, shape.group),
    )
    left, right = np.nonzero((old_group[:, None] == old_group) & (group[:, None] == group))
    kept = _covariances(old, old_shape)[old_group[left], old_at[left], old_at[right]]
    _covariances(new, shape)[group[left], at[left], at[right]] = kept

"""Copying a stream's state into a row with more features."""

import numpy as np

from driftline_models import mixture
from driftline_models.detector.state import Parts, Shape


def _covariances(parts: Parts, shape: Shape) -> np.ndarray:
    """(n_blocks, block, block)"""
    return parts.relations.reshape(-1, 2, shape.block, shape.block)[:, 0]


def widen(old: Parts, old_shape: Shape, new: Parts, shape: Shape) -> None:
    """Fill the fresh row `new`. Its added numbers follow the old numbers, and its added texts the old texts."""
    known, n_texts = old_shape.n_numbers, len(old.texts)
    places = np.r_[:known, shape.n_numbers : shape.n_numbers + n_texts]
    own_format = new.stream["format"][0]
    new.stream[:], new.tails[:] = old.stream, old.tails
    new.stream["format"], new.stream["until_inversion"] = own_format, 0
    new.features[places], new.texts[:n_texts] = old.features, old.texts
    new.mixture[:] = mixture.widen(old.mixture, shape.n_numbers)
    if known and shape.daily_slots == old_shape.daily_slots:  # or else the patterns are learned anew
        new.patterns[: len(old.patterns)] = old.patterns
        new.slots.reshape(-1, shape.n_numbers)[:, :known] = old.slots.reshape(-1, known)

    # Pairs of features keep their covariance if they share a block both before and after.
    (old_block, old_at), (block, at) = (
        np.divmod(np.arange(len(places)), old_shape.block),
        np.divmod(places, shape.block),
    )
    left, right = np.nonzero((old_block[:, None] == old_block) & (block[:, None] == block))
    kept = _covariances(old, old_shape)[old_block[left], old_at[left], old_at[right]]
    _covariances(new, shape)[block[left], at[left], at[right]] = kept

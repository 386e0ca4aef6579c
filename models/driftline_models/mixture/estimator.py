"""The decayed mixture as a scikit-learn estimator. Needs the `sklearn` extra."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, DensityMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from driftline_models.mixture.layout import new_row, warm_up
from driftline_models.mixture.state import clusters_of, process


class DecayedMixture(DensityMixin, BaseEstimator):
    """A Gaussian mixture that learns records in order and forgets the old ones (Nissenbaum's decayed EM).

    NaN is a missing value. The model describes the end of what it was given, so shuffle rows that
    are sorted by class.

    Parameters
    ----------
    n_clusters : exactly this many clusters. By default they are born and die, up to four at a time.
    half_life : the time in which a record's weight halves. By default each cluster finds its own rate.

    Attributes
    ----------
    cluster_ids_, weights_, means_, covariances_ : one entry for each living cluster.
    """

    def __init__(self, n_clusters: int | None = None, half_life: float | None = None) -> None:
        self.n_clusters = n_clusters
        self.half_life = half_life

    def fit(self, X: ArrayLike, y: None = None, times: ArrayLike | None = None) -> Self:
        """Forget everything, and learn `X`. Rows too few to end the warm-up are learned repeatedly."""
        self.__dict__.pop("state_", None)
        self.partial_fit(X, times=times)
        for _ in range(-(-warm_up(self.n_clusters or 1) // self.n_records_seen_) - 1):
            self.partial_fit(X, times=times)
        return self

    def partial_fit(self, X: ArrayLike, y: None = None, times: ArrayLike | None = None) -> Self:
        """Learn more rows. Without `times`, the clock is the row number."""
        is_first = not hasattr(self, "state_")
        values = validate_data(self, X, reset=is_first, ensure_all_finite="allow-nan")
        if is_first:
            self.state_ = new_row(values.shape[1], self.n_clusters, self.half_life)
            self.n_records_seen_ = 0
        clock = self.n_records_seen_ + np.arange(len(values)) if times is None else np.asarray(times)
        process(self.state_[None], np.zeros(len(values), int), clock, values)
        self.n_records_seen_ += len(values)
        clusters = clusters_of(self.state_)
        weights = np.array([cluster.weight for cluster in clusters])
        self.cluster_ids_ = np.array([cluster.id for cluster in clusters], int)
        self.weights_ = weights / weights.sum()
        self.means_ = np.array([cluster.mean for cluster in clusters])
        self.covariances_ = np.array([cluster.covariance for cluster in clusters])
        return self

    def predict(self, X: ArrayLike) -> np.ndarray:
        """The id of each row's likeliest cluster; 0 during warm-up."""
        return self._assign(X)[0]

    def score_samples(self, X: ArrayLike) -> np.ndarray:
        """The log-density of the values present in each row; NaN during warm-up."""
        return self._assign(X)[1]

    def score(self, X: ArrayLike, y: None = None) -> float:
        """The mean log-density."""
        return float(self.score_samples(X).mean())

    def _assign(self, X: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
        check_is_fitted(self)
        values = validate_data(self, X, reset=False, ensure_all_finite="allow-nan")
        zeros = np.zeros(len(values), int)
        # The kernel is compiled for writable state, and a loaded model may be a read-only memory map.
        return process(np.array(self.state_[None]), zeros, zeros, values, weight=0.0)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

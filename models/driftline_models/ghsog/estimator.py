"""The GHSOG as a scikit-learn estimator. Only this module needs scikit-learn."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data

from driftline_models.ghsog.model import Placement
from driftline_models.ghsog.training import DEFAULT_TAU1, train
from driftline_models.table import Field, Table


class GHSOG(BaseEstimator):
    """A hierarchy of modes over numeric columns, in which NaN is missing. Encode text columns beforehand.

    Fitted with `y` it predicts labels, and without, the ids of leaves. In `y`, None, NaN and blank text are
    unlabelled. `tau1` and `tau2` are as in `train`, and `model_` is the trained `Model`.
    """

    def __init__(self, tau1: float = DEFAULT_TAU1, tau2: float | None = None, random_state: Any = 0) -> None:
        self.tau1 = tau1
        self.tau2 = tau2
        self.random_state = random_state

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def fit(self, X: Any, y: Any = None) -> Self:
        table = self._table_of(X, reset=True)
        seed = self.random_state
        if not isinstance(seed, int | np.integer):
            seed = check_random_state(seed).randint(2**31)
        if y is None:
            self.model_ = train(table, tau1=self.tau1, tau2=self.tau2, seed=seed)
            self.outputs_ = np.array(self.model_.ids)
        else:
            y = column_or_1d(y)
            # Only NaN differs from itself.
            labels = [None if label is None or label != label else str(label) for label in y]
            self.model_ = train(table, labels, tau1=self.tau1, tau2=self.tau2, seed=seed)
            original = {**dict(zip(labels, y, strict=True)), None: None}
            outputs = [original[label] for label in self.model_.labels]
            leaves = filter(self.model_.tree.is_leaf, range(len(outputs)))
            self.outputs_ = _array_like(y, outputs, list(leaves))
        return self

    def predict(self, X: Any) -> np.ndarray:
        """Each record's label, None if its leaf has none; or its leaf's id if fitted without labels."""
        nodes = self._place(X).node
        return self.outputs_[nodes]

    def score_samples(self, X: Any) -> np.ndarray:
        """Minus the distance to the leaf, as a share of its reach: lower is stranger, and below -1 is novel."""
        placement = self._place(X)
        return -placement.distance / self.model_.reach[placement.node]

    def _place(self, X: Any) -> Placement:
        check_is_fitted(self)
        return self.model_.classify(self._table_of(X, reset=False))

    def _table_of(self, X: Any, *, reset: bool) -> Table:
        values = validate_data(self, X, reset=reset, dtype=np.float64, ensure_all_finite="allow-nan")
        names = getattr(self, "feature_names_in_", [f"x{column}" for column in range(values.shape[1])])
        return Table([Field(False, name) for name in names], values)


def _array_like(y: np.ndarray, outputs: list[Any], leaves: list[int]) -> np.ndarray:
    """Per node, its label. Metrics want the type of `y`, which serves if every leaf has a label."""
    if any(outputs[leaf] is None for leaf in leaves):
        return np.array(outputs, object)
    return np.array([y[0] if output is None else output for output in outputs], y.dtype)

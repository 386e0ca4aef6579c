import numpy as np
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import estimator_checks_generator

from driftline_models.ghsog.estimator import GHSOG
from tests.models.ghsog.tables import NAMES, modes

TABLE, MODE = modes(600)


def test_it_keeps_to_scikit_learns_conventions():
    for estimator, check in estimator_checks_generator(GHSOG()):
        if "array_api" not in repr(check):  # needs SciPy set up before it is imported
            check(estimator)


def test_it_predicts_labels_of_their_own_type_in_a_pipeline():
    predicted = make_pipeline(StandardScaler(), GHSOG()).fit(TABLE.values, MODE).predict(TABLE.values)
    np.testing.assert_array_equal(predicted, MODE, strict=True)


def test_without_labels_it_predicts_leaves_that_each_hold_one_mode():
    leaves = GHSOG().fit(TABLE.values).predict(TABLE.values)
    assert len(set(leaves)) == len(set(zip(leaves, MODE, strict=True))) <= 6


def test_nan_and_none_are_unlabelled():
    labels = np.array([*NAMES[:2], *[None, np.nan] * 299], object)
    assert GHSOG().fit(TABLE.values, labels).predict(TABLE.values[:3]).tolist() == ["web", "db", None]


def test_novel_records_score_below_minus_one():
    estimator = GHSOG().fit(TABLE.values)
    assert estimator.score_samples(TABLE.values + 100).max() < -1 < estimator.score_samples(TABLE.values).min()

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.metrics import adjusted_rand_score
from sklearn.mixture import GaussianMixture
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

from driftline_models.mixture.estimator import DecayedMixture
from tests.models.mixture.streams import modes

VALUES, LABELS = modes(2000, [[0, 0], [10, 0], [0, 10]])


def test_it_keeps_scikit_learns_conventions():
    results = check_estimator(DecayedMixture(), on_skip=None)

    assert sum(result["status"] == "passed" for result in results) > 30


def test_it_clusters_in_a_pipeline():
    pipeline = clone(make_pipeline(StandardScaler(), DecayedMixture(n_clusters=3)))

    assert adjusted_rand_score(LABELS, pipeline.fit(VALUES).predict(VALUES)) == 1


def test_densities_are_those_of_a_batch_mixture_on_a_steady_stream():
    expected = GaussianMixture(3, random_state=0).fit(VALUES).score(VALUES)

    assert DecayedMixture().fit(VALUES).score(VALUES) == pytest.approx(expected, abs=0.05)


def test_fitting_in_parts_equals_fitting_at_once():
    whole, parts = DecayedMixture(3, half_life=300).fit(VALUES), DecayedMixture(3, half_life=300)
    for batch in np.array_split(VALUES, 100):
        parts.partial_fit(batch)

    np.testing.assert_array_equal(parts.score_samples(VALUES), whole.score_samples(VALUES))

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from driftline_models import mixture
from tests.models.mixture.streams import SETTINGS, as_reference, correlated, feed, modes, trained

CENTRES = [[0, 0, 0], [12, 12, 0]]
every_setting = pytest.mark.parametrize(("clusters", "half_life"), SETTINGS)
YEAR_2026, YEAR_2099 = 1.77e9, 4.1e9


def fit_of(row, values):
    return feed(row, values, weight=0.0)[1].mean()


@st.composite
def rough_streams(draw):
    """Settings, and records in which runs of some features are replaced by awkward values."""
    width = draw(st.sampled_from([1, 2, 5, 19, 50]))
    rng = np.random.default_rng(draw(st.integers(0, 1000)))
    values, times = modes(700, 8 * rng.normal(size=(3, width)))[0], np.arange(700.0)
    awkward = st.sampled_from([np.nan, 0.0, 1.0, 1e15, 1e-36, -1e36, -1e59, 1e308, np.inf, 5e-324]) | st.floats()
    runs = st.tuples(st.integers(0, 699), st.sampled_from([1, 3, 20, 700]), st.integers(1, 3), awkward)
    for start, length, every, value in draw(st.lists(runs, max_size=8)):
        values[start : start + length : every, rng.random(width) < 0.6] = value
    for start, length, every, value in draw(st.lists(runs, max_size=2)):
        times[start : start + length : every] = value
    return mixture.new_row(width, *draw(st.sampled_from([*SETTINGS, (1, 1e-9), (5, None)]))), values, times


@settings(derandomize=True, deadline=None, max_examples=300)
@given(rough_streams())
def test_any_input_leaves_a_finite_model(stream):
    row, values, times = stream

    clusters, densities = feed(row, values, times)

    assert clusters.min() >= 0
    assert np.isfinite(densities[80:]).all()
    assert all(np.isfinite(value).all() for value in vars(as_reference(row)).values())


@settings(derandomize=True, deadline=None, max_examples=100)
@given(rough_streams(), st.lists(st.integers(0, 1400), max_size=10))
def test_batches_neighbours_and_restoring_change_no_bit(stream, cuts):
    row, values, times = stream
    states = np.array([row, row])
    expected = feed(row, values, times)
    rows, mixed = np.tile([1, 0], 700), np.stack([values, values[::-1]], axis=1).reshape(1400, -1)

    results = []
    for batch in np.split(np.arange(1400), sorted(cuts)):
        states = np.frombuffer(bytearray(states.tobytes())).reshape(2, -1)
        results.append(mixture.process(states, rows[batch], times.repeat(2)[batch], mixed[batch]))

    np.testing.assert_array_equal(np.concatenate(results, axis=1)[:, rows == 1], expected)
    assert states[1].tobytes() == row.tobytes()


@every_setting
@pytest.mark.parametrize(
    ("scale", "offset"), [(1e-30, 0), (1e30, 0), ([1e-9, 1, 1e9], 0), ([1e-15, 1e15, 1], 0), (1, 1e10)]
)
def test_units_and_offsets_change_no_assignment(clusters, half_life, scale, offset):
    values, _ = modes(3000, CENTRES)

    expected, _ = feed(mixture.new_row(3, clusters, half_life), values)
    found, _ = feed(mixture.new_row(3, clusters, half_life), values * scale + offset)

    np.testing.assert_array_equal(found, expected)


@pytest.mark.parametrize(("scale", "offset"), [(1e-9, 0), (1e12, 0), (1, 1e9)])
@pytest.mark.parametrize("width", [8, 20, 60])
def test_units_and_offsets_change_no_assignment_as_clusters_are_born_among_missing_values(scale, offset, width):
    values, _ = modes(3000, np.outer([0, 12], np.ones(width)))
    values[1500:, ::2] += 30
    values[np.random.default_rng(0).random(values.shape) < 0.1] = np.nan

    expected, _ = feed(mixture.new_row(width), values)
    found, _ = feed(mixture.new_row(width), values * scale + offset)

    assert len(set(expected)) > 2
    np.testing.assert_array_equal(found, expected)


def test_a_mode_too_far_away_for_a_float32_is_learned():
    values, _ = modes(6000, [[0, 0]])
    values[1000:, 0] += 1e11 + 12345

    assert fit_of(trained(values[:5000]), values[5000:]) > -3.5


def test_a_covariance_rests_on_no_more_records_than_a_float32_can_tell_apart():
    values, _ = modes(500_000, [[0]])
    row = trained(values, 1, np.inf)

    feed(row, 2 * values)

    assert as_reference(row).covariances.item() == pytest.approx(4, rel=0.02)


@every_setting
@pytest.mark.parametrize("spike", [1e15, -1e308, np.inf])
@pytest.mark.parametrize("place", [0, 10, 900])
def test_a_spike_does_no_harm(clusters, half_life, spike, place):
    values, _ = modes(2000, CENTRES)
    clean = trained(values[:1000], clusters, half_life)
    values[place, 1] = spike

    row = trained(values[:1000], clusters, half_life)

    assert fit_of(row, values[1000:]) > fit_of(clean, values[1000:]) - 0.1


@pytest.mark.parametrize(
    ("where", "time"),
    [
        (0, YEAR_2099),
        (0, 0),
        (500, YEAR_2099),
        (500, 0),
        (500, np.nan),
        (slice(500, 505), 0),
        (slice(500, 600), YEAR_2026 + 500),
    ],
)
def test_wrong_late_and_equal_times_leave_the_decay_as_it_was(where, time):
    values, times = modes(700, [[0, 0]])[0], YEAR_2026 + np.arange(700)
    (expected,) = mixture.clusters_of(trained(values, 1, 200.0, times))
    times[where] = time

    (found,) = mixture.clusters_of(trained(values, 1, 200.0, times))

    assert found.weight == pytest.approx(expected.weight, rel=0.05)


def test_a_long_gap_fades_the_weights_but_keeps_the_clusters():
    values, _ = modes(1100, CENTRES)
    row = trained(values[:1000], half_life=500.0)

    clusters, densities = feed(row, values[1000:], 1e9 + np.arange(100))

    assert set(clusters) == {0, 1}
    assert densities.min() > -15
    assert as_reference(row).weights.sum() < 150


@every_setting
def test_constant_and_duplicated_features_change_no_assignment(clusters, half_life):
    values, labels = modes(3000, CENTRES)
    values = np.column_stack([values, np.zeros(3000), np.full(3000, 0.1), values[:, 0]])

    found, _ = feed(mixture.new_row(6, clusters, half_life), values)

    assert len(set(zip(found[100:], labels[100:], strict=True))) == len(set(found)) == 2


@every_setting
def test_a_rare_feature_does_not_steer_the_first_clusters(clusters, half_life):
    values, labels = modes(100, CENTRES)
    values[np.arange(100) % 4 > 0, 2] = np.nan

    found, _ = feed(mixture.new_row(3, clusters, half_life), values)

    assert len(set(zip(found[32:], labels[32:], strict=True))) == len(set(found)) == 2


def test_a_stream_may_start_with_no_features():
    row = mixture.widen(trained(np.empty((100, 0))), 3)

    feed(row, modes(500, [[5, 6, 7]])[0])

    np.testing.assert_allclose(as_reference(row).means, [[5, 6, 7]], atol=0.7)


@pytest.mark.parametrize("clusters", [None, 1])
def test_a_feature_that_stays_away_keeps_its_variance_and_correlations(clusters):
    values = correlated(30_000, 3)
    values[5000:, 0] = np.nan

    (cluster,) = mixture.clusters_of(trained(values, clusters))

    np.testing.assert_allclose(cluster.covariance, np.eye(3) + 4, rtol=0.2)


@pytest.mark.parametrize(
    ("clusters", "half_life", "width"), [*((*setting, 1) for setting in SETTINGS), (None, None, 3), (2, None, 3)]
)
def test_features_that_appear_late_are_learned(clusters, half_life, width):
    values, _ = modes(7000, CENTRES)
    values[:, 2] = 1e6 + 100 * values[:, 2] + 100 * values[:, 0]
    complete = trained(values[:6000], clusters, half_life)
    values[:2000, -width:] = np.nan

    row = trained(values[:6000], clusters, half_life)

    assert fit_of(row, values[6000:]) > fit_of(complete, values[6000:]) - 0.3


@settings(derandomize=True, deadline=None, max_examples=100)
@given(rough_streams().filter(lambda stream: stream[1].shape[1] < 40), st.integers(0, 700))
def test_widening_is_the_same_as_having_missed_the_new_features(stream, learned):
    narrow, values, times = stream
    width, wide = values.shape[1], mixture.widen(narrow, values.shape[1] + 2)
    values = np.column_stack([values, correlated(700, 2)])
    values[:learned, width:] = np.nan

    before = feed(narrow, values[:learned, :width], times[:learned])
    after = feed(mixture.widen(narrow, width + 2), values[learned:], times[learned:])

    np.testing.assert_array_equal(np.concatenate([before, after], axis=1), feed(wide, values, times))


def test_widening_past_the_full_form_keeps_the_blocks_of_the_covariance():
    row = trained(correlated(2000, 20) * np.logspace(-8, 8, 20))
    (old,), (new,) = mixture.clusters_of(row), mixture.clusters_of(mixture.widen(row, 100))

    blocks = np.arange(20) // 8
    np.testing.assert_allclose(new.covariance[:20, :20], old.covariance * (blocks[:, None] == blocks))
    np.testing.assert_array_equal(new.mean[:20], old.mean)


def test_a_record_of_no_weight_changes_nothing():
    row = trained(modes(500, CENTRES)[0])
    before = row.tobytes()

    feed(row, modes(500, [[50, 50, 50]])[0], weight=0.0)

    assert row.tobytes() == before


def test_state_is_small_and_grows_linearly_with_wide_streams():
    assert mixture.new_row(8).nbytes <= 3 * 1024
    assert len(mixture.new_row(1000)) < 10 * len(mixture.new_row(100))


@pytest.mark.parametrize(
    ("name", "value"), [("clusters", 0), ("clusters", 65), ("half_life", 0), ("half_life", np.nan)]
)
def test_a_bad_setting_is_named(name, value):
    with pytest.raises(ValueError, match=name):
        mixture.new_row(2, **{name: value})


@pytest.mark.parametrize(("rows", "width"), [([1], 2), ([-1], 2), ([0], 3)])
def test_a_batch_that_does_not_fit_the_streams_is_refused(rows, width):
    with pytest.raises(ValueError, match="rows"):
        mixture.process(mixture.new_row(2)[None], rows, [0], np.zeros((1, width)))

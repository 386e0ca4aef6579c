"""Novelty on fleets of ordinary telemetry."""

import numpy as np
import pytest

from driftline_models.ghsog import train
from tests.models.ghsog.tables import CENTRES, gauges, modes

FLEETS = {
    "one cloud": lambda rng, n: rng.normal(50, 1, (n, 8)),
    "three modes": lambda rng, n: CENTRES[np.arange(n) % 3] + rng.normal(size=(n, 8)),
    "daily load": lambda rng, n: np.sin(rng.uniform(0, 7, (n, 1))) * np.arange(8) + rng.normal(size=(n, 8)),
    "heavy tails": lambda rng, n: rng.standard_t(4, (n, 8)),
    "log-normal": lambda rng, n: rng.lognormal(0, 0.5, (n, 8)),
    "rare errors": lambda rng, n: np.hstack([rng.poisson(0.05, (n, 1)), rng.normal(size=(n, 7))]),
}


@pytest.mark.parametrize("n_records", [300, 20_000])
@pytest.mark.parametrize("fleet", FLEETS)
def test_a_fleet_has_few_nodes_and_only_a_far_off_host_is_novel(fleet, n_records):
    rng = np.random.default_rng(0)
    model = train(gauges(FLEETS[fleet](rng, n_records)))
    healthy = FLEETS[fleet](rng, 3000)

    assert len(model.describe()) <= 20
    assert model.classify(gauges(healthy)).novel.mean() < (0.03 if n_records == 300 else 0.005)
    for field in range(8):
        broken = healthy + 40 * (np.arange(8) == field)
        assert model.classify(gauges(broken)).novel.mean() > 0.98


def test_a_value_within_the_fleets_range_is_novel_in_the_wrong_mode():
    table, _ = modes(3000)
    field = np.ptp(CENTRES[:2], axis=0).argmax()
    stray, _ = modes(300, seed=1, centres=np.where(np.arange(8) == field, CENTRES[1], CENTRES[0])[None])
    assert train(table).classify(stray).novel.all()


@pytest.mark.parametrize("n_hosts", [8, 12, 50])
def test_a_new_host_with_a_baseline_of_its_own_is_not_novel(n_hosts):
    rng = np.random.default_rng(0)
    known, new = (np.repeat(rng.normal(0, 5, (n, 8)), 100, 0) + rng.normal(size=(100 * n, 8)) for n in (n_hosts, 50))
    model = train(gauges(known), streams=np.repeat(np.arange(n_hosts), 100).tolist())
    assert model.classify(gauges(new)).novel.mean() < 0.03
    assert model.classify(gauges(new + 80 * (np.arange(8) == 0))).novel.mean() > 0.98


@pytest.mark.parametrize("wild", [1e308, -np.inf, 1e4])
def test_a_wild_reading_in_training_does_not_blind_a_field(wild):
    table, _ = modes(3000)
    table.values[5, 0] = wild
    broken, _ = modes(300, seed=1, centres=CENTRES + 15 * (np.arange(8) == 0))
    assert train(table).classify(broken).novel.mean() > 0.98


def test_units_and_offsets_do_not_matter():
    known, new = modes(900)[0].values, modes(900, seed=1)[0].values
    new[::2, 3] += 20
    units, offset = 10.0 ** np.arange(-4, 4), 10.0 ** np.arange(2, 10)
    plain = train(gauges(known)).classify(gauges(new))
    scaled = train(gauges(known * units + offset)).classify(gauges(new * units + offset))
    np.testing.assert_allclose(scaled.distance, plain.distance, rtol=1e-6)

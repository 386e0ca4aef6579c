import numpy as np
import pytest

from driftline_models.ghsog import no_worse, train
from tests.models.ghsog.tables import CENTRES, NAMES, gauges, modes, rows_of, with_text

TABLE, MODE = modes(900)
HELD_OUT, _ = modes(900, seed=99)


@pytest.mark.parametrize("n_modes", [1, 3])
@pytest.mark.parametrize("seed", range(5))
def test_a_model_of_the_same_fleet_is_promoted(n_modes, seed):
    old, new, held_out = (modes(n, 10 * seed + i, CENTRES[:n_modes])[0] for i, n in enumerate([600, 600, 100]))
    assert no_worse(train(new, seed=seed), train(old), held_out, None).promote


def test_a_model_that_follows_drift_is_promoted_and_the_stale_one_is_not():
    stale, fresh = train(TABLE), train(modes(900, 1, CENTRES + 5)[0])
    held_out, _ = modes(300, 2, CENTRES + 5)
    verdict = no_worse(fresh, stale, held_out, None)
    assert verdict.promote
    assert verdict.candidate < verdict.current / 2
    assert not no_worse(stale, fresh, held_out, None).promote


@pytest.mark.parametrize(
    "worse",
    [
        pytest.param(rows_of(TABLE, MODE == 0), id="one mode of three"),
        pytest.param(gauges(TABLE.values[:, :2]), id="few fields"),
        pytest.param(gauges(np.random.default_rng(0).normal(50, 1e4, (900, 8))), id="so wide that all is near"),
    ],
)
def test_a_clearly_worse_model_is_refused(worse):
    assert no_worse(train(worse), train(TABLE), HELD_OUT, None)[:2] == (False, "error")


def test_a_model_with_wrong_names_is_refused():
    verdict = no_worse(train(TABLE, np.roll(NAMES, 1)[MODE]), train(TABLE, NAMES[MODE]), HELD_OUT, NAMES[MODE])
    assert verdict == (False, "mislabelled", 1.0, 0.0)


def test_a_model_that_gains_a_field_is_promoted():
    table, held_out = (with_text(each, "role", NAMES[MODE]) for each in (TABLE, HELD_OUT))
    verdict = no_worse(train(table), train(TABLE), held_out, None)
    assert verdict.promote
    assert verdict.candidate < verdict.current


def test_models_are_not_compared_on_nothing():
    with pytest.raises(ValueError, match="no held-out records"):
        no_worse(train(TABLE), train(TABLE), rows_of(TABLE, []), None)

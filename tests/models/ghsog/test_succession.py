import numpy as np
import pytest

from driftline_models.ghsog import train
from driftline_models.table import Field, Table
from tests.models.ghsog.tables import CENTRES, NAMES, gauges, labels_of, modes, paths_of

TABLE, MODE = modes(1500)
NEW_CENTRE = np.full((1, 8), 90.0)


def leaf_ids(model, centres):
    return [path[-1] for path in paths_of(model, gauges(centres))]


@pytest.mark.parametrize("n_modes", [1, 3])
def test_nodes_keep_their_ids_on_a_new_sample(n_modes):
    first = train(modes(1500, 0, CENTRES[:n_modes])[0])
    second = train(modes(1500, 1, CENTRES[:n_modes])[0], seed=1, previous=first)
    assert set(second.ids) == set(first.ids)
    assert np.mean(np.equal(leaf_ids(first, TABLE.values[::3]), leaf_ids(second, TABLE.values[::3]))) > 0.8


def test_ids_and_names_survive_drift_and_a_change_of_fields():
    first = train(TABLE, NAMES[MODE])
    drifted = gauges(modes(1500, 1, CENTRES + 2)[0].values[:, :6])
    second = train(drifted, seed=1, previous=first)
    # A mode may be cut anew, but a part of it goes on under the old id.
    kept = np.equal(leaf_ids(second, drifted.values), leaf_ids(first, TABLE.values))
    assert set(MODE[kept]) == {0, 1, 2}
    assert (labels_of(second, drifted) == NAMES[MODE]).all()


def test_a_mode_that_is_cut_anew_keeps_its_name():
    second = train(TABLE, tau1=0.01, previous=train(TABLE, NAMES[MODE]))
    assert len(second.describe()) > 10
    assert (labels_of(second, TABLE) == NAMES[MODE]).all()


def test_new_labels_rename_a_surviving_node():
    second = train(TABLE, ["front"] + [None] * 1499, previous=train(TABLE, NAMES[MODE]))
    assert labels_of(second, gauges(CENTRES)).tolist() == ["front", "db", "batch"]


def test_a_new_mode_has_a_new_id_and_no_name():
    first = train(TABLE, NAMES[MODE])
    centres = np.vstack([CENTRES, NEW_CENTRE])
    second = train(modes(2000, 1, centres)[0], previous=first)
    *kept, new = leaf_ids(second, centres)
    assert kept == leaf_ids(first, CENTRES)
    assert new not in first.ids
    assert labels_of(second, gauges(centres)).tolist() == [*NAMES, None]


def test_the_id_of_a_mode_that_is_gone_is_never_used_again():
    first = train(TABLE)
    second = train(modes(1000, 1, CENTRES[:2])[0], previous=first)
    third = train(modes(1500, 2, np.vstack([CENTRES[:2], NEW_CENTRE]))[0], previous=second)
    assert leaf_ids(first, CENTRES)[2] not in second.ids + third.ids


def test_nothing_survives_from_a_model_of_other_fields():
    first = train(Table([Field(False, "other")], TABLE.values[:, :1]), ["old"] * 1500)
    second = train(gauges([[1.0]]), previous=first)
    assert [(node.id, node.label) for node in second.describe()] == [(first.next_id, None)]

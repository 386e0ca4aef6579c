import numpy as np
import pytest

from driftline_models.ghsog import train
from driftline_models.table import Table
from tests.models.ghsog.tables import CENTRES, NAMES, gauges, labels_of, modes, rows_of, with_text

TABLE, MODE = modes(1500)
TABLE = with_text(TABLE, "os", np.where(MODE == 0, "bsd", "linux"))


@pytest.fixture(scope="module")
def model():
    return train(TABLE, NAMES[MODE])


def assert_same(placement, other):
    for ours, theirs in zip(placement, other, strict=True):
        np.testing.assert_array_equal(ours, theirs)


def test_a_records_result_does_not_depend_on_its_batch(model):
    table = rows_of(TABLE, np.arange(200))
    table.values[::3, 1] = np.nan
    table.values[::7, 2] *= 3
    singly = [model.classify(rows_of(table, [row])) for row in range(200)]
    assert_same(model.classify(table), map(np.concatenate, zip(*singly, strict=True)))


def test_fields_and_categories_are_matched_by_name(model):
    other = with_text(Table([], np.empty((1500, 0))), "extra", ["zzz"] * 1500)
    other = with_text(other, "os", np.where(MODE == 0, "bsd", "linux"))
    other = Table([*other.fields, *TABLE.fields[7::-1]], np.hstack([other.values, TABLE.values[:, 7::-1]]), other.texts)
    assert_same(model.classify(other), model.classify(TABLE))


def test_absent_fields_are_missing_values(model):
    blanked = TABLE._replace(values=np.where(np.arange(9) < 5, TABLE.values, np.nan))
    assert_same(model.classify(gauges(TABLE.values[:, :5])), model.classify(blanked))
    assert (labels_of(model, blanked) == NAMES[MODE]).all()


def test_an_empty_batch_gives_an_empty_placement(model):
    assert [len(part) for part in model.classify(rows_of(TABLE, []))] == [0, 0, 0]


def test_an_unseen_category_is_novel_and_takes_the_blame(model):
    table = with_text(gauges(CENTRES[:1]), "os", ["plan9"])
    assert model.classify(table).novel.all()
    assert model.blame(table)[0][:3] == ("os", "plan9", "bsd")


def test_blame_gives_the_broken_field_and_its_usual_value(model):
    values = CENTRES[1:2].copy()
    values[0, :2] = np.nan, values[0, 1] + 15
    blames = model.blame(gauges(values))
    assert blames[0] == ("g1", values[0, 1], pytest.approx(CENTRES[1, 1], abs=0.3), pytest.approx(1, abs=0.01))
    assert {blame.name for blame in blames} == {f"g{column}" for column in range(1, 8)}
    assert sum(blame.share for blame in blames) == pytest.approx(1)


def test_blame_refuses_several_records(model):
    with pytest.raises(ValueError, match="one record"):
        model.blame(TABLE)


def test_a_description_gives_what_sets_a_mode_apart_in_the_users_units():
    rng = np.random.default_rng(0)
    busy = np.arange(2000) % 4 == 0
    table = gauges(np.column_stack([np.where(busy, 8e9, 2e9) + rng.normal(0, 1e7, 2000), np.full(2000, 3.0)]))
    idle, working = train(table, np.where(busy, "busy", "idle"), tau1=0.3).describe()
    assert (idle.label, idle.share, working.label, working.share) == ("idle", 0.75, "busy", 0.25)
    assert working.features == (("g0", pytest.approx(8e9, rel=0.01), pytest.approx(3.5e9, rel=0.01)),)


def test_a_description_is_depth_first():
    model = train(TABLE, tau1=0.3, tau2=0.01)
    path = ()
    for node in model.describe():
        path = (*path[: node.depth - 1], node.id)
        assert model.path(node.node) == path
    assert len(path) > 1

from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from driftline_models.ghsog import Model, train
from driftline_models.ghsog.graph import insert_neuron, link, segment
from driftline_models.table import Field, Table
from tests.models.ghsog.tables import CENTRES, NAMES, gauges, labels_of, modes, paths_of, with_text
from tests.reference import ghsog as reference


@pytest.mark.parametrize(("seed", "tau1", "tau2"), [(0, 0.1, 0.03), (1, 0.3, 0.05), (2, 0.05, 0.2)])
def test_the_hierarchy_is_that_of_the_papers_steps(seed, tau1, tau2):
    rng = np.random.default_rng(seed)
    table = with_text(gauges(rng.gamma(2, size=(300, 3))), "os", rng.choice(["bsd", "linux", None], 300))
    table.values[rng.random(300) < 0.1, 0] = np.nan

    model = train(table, tau1=tau1, tau2=tau2, seed=seed)

    numbers, slots = model.encoding.encode(table)
    one_hot = np.where(slots < 0, np.nan, slots == np.arange(3, model.encoding.starts[-1]))
    neurons = reference.train(np.hstack([numbers, one_hot]), tau1, tau2, np.random.default_rng(seed))
    np.testing.assert_allclose(model.tree.weights, [neuron.weight for neuron in neurons], atol=1e-9)
    assert model.profile.size.tolist() == [len(neuron.rows) for neuron in neurons]
    assert np.diff(model.tree.first_child).tolist() == [len(neuron.children) for neuron in neurons]


def test_each_new_neuron_closes_one_triangle():
    rng = np.random.default_rng(0)
    graph = segment(*rng.random((2, 4)))
    for size in range(2, 10):
        graph = insert_neuron(graph, rng.random(size))
        for edges in (graph.edges, link(graph.weights).edges):
            assert np.trace(np.linalg.matrix_power(edges.astype(int), 3)) == 6 * (size - 1)


def test_smaller_tau1_widens_and_smaller_tau2_deepens():
    table = gauges(np.random.default_rng(0).random((2000, 2)))
    widths = [len(train(table, tau1=tau1, tau2=1).describe()) for tau1 in (0.3, 0.05, 0.01)]
    depths = [len(train(table, tau1=0.3, tau2=tau2).tree.layers) for tau2 in (0.5, 0.03, 0.001)]
    assert all(less < more for sizes in (widths, depths) for less, more in pairwise(sizes))


def test_the_seed_decides_the_model():
    table, _ = modes(600)
    assert train(table, seed=1).to_bytes() == train(table, seed=1).to_bytes() != train(table, seed=2).to_bytes()


@pytest.mark.parametrize("n_records", [300, 30_000])
@pytest.mark.parametrize("seed", range(3))
def test_three_modes_make_a_few_leaves_that_each_hold_one(n_records, seed):
    table, mode = modes(n_records, seed)
    model = train(table, seed=seed)
    assert len(model.describe()) == len(set(zip(mode, paths_of(model, table), strict=True))) <= 6


def test_a_rare_distant_mode_has_leaves_of_its_own():
    table, _ = modes(6000)
    table.values[:60] = CENTRES[0] + np.random.default_rng(1).normal(15, 1, (60, 8))
    nodes = train(table).classify(table).node
    assert not set(nodes[:60]) & set(nodes[60:])


@pytest.mark.parametrize("n_modes", [1, 2, 3])
@pytest.mark.parametrize("seed", range(3))
def test_two_labels_among_blanks_name_a_whole_mode(n_modes, seed):
    table, mode = modes(3000, seed, CENTRES[:n_modes])
    labels = [*NAMES[mode[: 2 * n_modes]], *[None, "", " "] * 1000][:3000]
    assert (labels_of(train(table, labels, seed=seed), table) == NAMES[mode]).all()


def test_a_mode_with_no_label_stays_unnamed():
    table, mode = modes(3000)
    found = labels_of(train(table, ["web"] + [None] * 2999), table)
    assert found.tolist() == ["web" if each == 0 else None for each in mode]


def test_labels_divide_a_cloud_that_has_no_modes():
    known, new = np.random.default_rng(0).random((2, 4000, 2))
    model = train(gauges(known), np.where(known[:, 0] > 0.8, "hot", "cool"))
    assert (labels_of(model, gauges(new)) == np.where(new[:, 0] > 0.8, "hot", "cool")).mean() > 0.96


def test_a_few_wrong_labels_do_not_rename_a_mode():
    table, mode = modes(3000)
    labels = NAMES[mode]
    labels[::100] = "typo"
    assert (labels_of(train(table, labels), modes(3000, seed=1)[0]) == NAMES[mode]).mean() > 0.99


@pytest.mark.parametrize("values", [[[5.0, 0.0]], [[5.0, 0.0]] * 500, [[5.0, 0.0], [7.0, 1.0]] * 250])
@pytest.mark.parametrize("tau2", [None, 1e-12])
def test_training_ends_on_duplicates_whatever_their_labels(values, tau2):
    table = gauges(values)
    model = train(table, [str(row % 3) for row in range(len(values))], tau1=1e-12, tau2=tau2)
    assert len(model.describe()) == len(np.unique(values, axis=0))
    assert not model.classify(table).novel.any()
    assert model.classify(gauges([[500.0, 0.0]])).novel.all()


def test_identifiers_and_empty_fields_are_left_out():
    table, _ = modes(900)
    table.values[:, 0] = np.nan
    assert train(with_text(table, "request", [f"id-{row}" for row in range(900)])).fields == tuple(table.fields[1:])


def test_a_field_of_many_categories_keeps_the_commonest():
    column = ["main"] * 3000 + [f"rare-{row}" for row in range(1500)]
    model = train(with_text(modes(4500)[0], "route", column))
    assert len(model.encoding.categories[0]) == 128
    assert model.classify(with_text(modes(300, seed=1)[0], "route", ["new"] * 300)).novel.mean() < 0.05


@pytest.mark.parametrize(
    ("table", "options", "cause"),
    [
        (gauges(np.empty((0, 2))), {}, "no records"),
        (gauges([[np.nan]]), {}, "every field is empty"),
        (gauges(np.ones((1, 20_001))), {}, "at most 20,000"),
        (Table([Field(False, "a")], np.ones((2, 2))), {}, "1 fields"),
        (gauges([[1]]), {"tau1": 0}, "tau1 is 0"),
        (gauges([[1]]), {"tau2": np.nan}, "tau2 is nan"),
        (gauges([[1]]), {"seed": -1}, "seed is -1"),
        (gauges([[1]]), {"labels": ["a", "b"]}, "2 labels for 1 records"),
        (gauges([[1]]), {"streams": ["a", "b"]}, "2 streams for 1 records"),
    ],
)
def test_bad_input_is_refused_with_its_cause(table, options, cause):
    with pytest.raises(ValueError, match=cause):
        train(table, **options)


@pytest.mark.filterwarnings("error")
@settings(max_examples=200, derandomize=True, deadline=None)
@given(arrays(float, array_shapes(min_dims=2, max_dims=2, max_side=40)), st.sampled_from([None, 0.01]), st.data())
def test_any_floats_give_a_model_that_loads_and_places_them(values, tau2, data):
    words = st.lists(st.sampled_from(["a", "b", "", None]), min_size=len(values), max_size=len(values))
    table = with_text(gauges(values), "kind", ["a", *data.draw(words)[1:]])
    before = table.values.copy()

    model = Model.from_bytes(train(table, data.draw(words), tau2=tau2, previous=train(table)).to_bytes())

    placement = model.classify(table)
    leaves = {node.node: node.share for node in model.describe() if node.is_leaf}
    assert np.isfinite(placement.distance).all()
    assert set(placement.node) <= set(leaves)
    assert sum(leaves.values()) == pytest.approx(1)
    np.testing.assert_array_equal(table.values, before)


def test_a_text_that_only_one_record_has_splits_no_mode():
    table, mode = modes(900)
    labels = NAMES[mode].tolist()
    stray = with_text(table, "note", ["checked"] + [None] * 899)
    assert len(train(stray, labels).ids) == len(train(table, labels).ids)

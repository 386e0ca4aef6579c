import numpy as np

from driftline.web.fleet import named
from driftline_models.ghsog import train
from driftline_models.table import Field, Table


def test_a_name_passes_down_to_the_nodes_that_have_none_of_their_own():
    values = np.random.default_rng(0).normal(size=(2000, 2))
    model = train(Table([Field(False, "a"), Field(False, "b")], values), tau1=0.5, tau2=0.02)
    parent = next(node.id for node in model.describe() if not node.is_leaf)
    below = [node.id for node in model.describe() if parent in model.path(node.node)[:-1]]

    def names(model):
        return {node.id: node.label for node in model.describe() if node.label}

    model = named(named(model, below[-1], "own"), parent, "first")
    assert names(model) == dict.fromkeys([parent, *below], "first") | {below[-1]: "own"}
    assert names(named(model, parent, "second")) == dict.fromkeys([parent, *below], "second") | {below[-1]: "own"}
    assert names(named(model, parent, "")) == {below[-1]: "own"}

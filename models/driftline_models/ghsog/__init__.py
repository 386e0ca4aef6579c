"""The growing hierarchical self-organising graph: a fleet's modes, their names, and what is unlike them."""

from driftline_models.ghsog.model import Blame, Model, NodeSummary, Placement
from driftline_models.ghsog.promotion import Verdict, no_worse
from driftline_models.ghsog.training import DEFAULT_TAU1, train
from driftline_models.ghsog.traits import Trait

__all__ = [
    "DEFAULT_TAU1",
    "Blame",
    "Model",
    "NodeSummary",
    "Placement",
    "Trait",
    "Verdict",
    "no_worse",
    "train",
]

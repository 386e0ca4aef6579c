"""How the detector's functions are compiled."""

from driftline_models.lanes import inline
from driftline_models.mixture.compiled import helper, kernel

__all__ = ["helper", "inline", "kernel"]

"""The mathematics of driftline, with no I/O.

`Detector` scores one stream. `DecayedMixture` and `GHSOG` are scikit-learn estimators, and need the `sklearn` extra.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from driftline_models.ghsog.estimator import GHSOG
    from driftline_models.mixture.estimator import DecayedMixture
    from driftline_models.one_stream import Detector

__all__ = ["GHSOG", "DecayedMixture", "Detector"]
_HOMES = {"DecayedMixture": "mixture.estimator", "Detector": "one_stream", "GHSOG": "ghsog.estimator"}


def __getattr__(name: str) -> Any:
    # Imported on first use, since scikit-learn and Numba take a second to load.
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)

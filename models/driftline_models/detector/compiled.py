"""How the detector's functions are compiled. The mixture's `kernel` and `helper` do the rest."""

from numba.extending import register_jitable

from driftline_models.mixture.compiled import Function, helper, kernel

__all__ = ["helper", "inline", "kernel"]


def inline(function: Function) -> Function:
    """A helper that runs for every feature of every record, and so is worth copying into its callers."""
    return register_jitable(error_model="numpy", _nrt=False, forceinline=True)(function)

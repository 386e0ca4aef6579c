"""Anomaly detection for telemetry that already flows through Kafka."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from driftline.errors import DriftlineError
    from driftline.producer import Producer
    from driftline.settings import Connection

__all__ = ["Connection", "DriftlineError", "Producer"]
_MODULES = {"Connection": "settings", "DriftlineError": "errors", "Producer": "producer"}


def __getattr__(name: str) -> Any:
    """On first use, so that the command line starts without NumPy and Kafka."""
    from importlib import import_module

    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)

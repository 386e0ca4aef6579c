"""Scores and incidents for many streams at once. docs/detection.md says how it works."""

from driftline_models.detector.api import Change, Options, Rules, Verdicts
from driftline_models.detector.bank import Bank
from driftline_models.detector.state import STATE_VERSION

__all__ = ["STATE_VERSION", "Bank", "Change", "Options", "Rules", "Verdicts"]

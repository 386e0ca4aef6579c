"""Scores and incidents for many streams at once. docs/detection.md says how it works."""

from driftline_models.detector.api import Change, Options, Rules, Verdicts
from driftline_models.detector.bank import STATE_VERSION, Bank

__all__ = ["STATE_VERSION", "Bank", "Change", "Options", "Rules", "Verdicts"]

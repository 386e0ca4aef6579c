"""Features that need a stream's past. docs/fields.md describes them."""

from driftline.scoring.derived.core import Derived, derive
from driftline.scoring.derived.survey import Verdict, verdicts

__all__ = ["Derived", "Verdict", "derive", "verdicts"]

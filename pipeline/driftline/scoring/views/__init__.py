"""What the web page shows of an incident or a stream, and the few records that are kept for it."""

from driftline.scoring.views.build import Views
from driftline.scoring.views.view import View, incident_key, stream_key

__all__ = ["View", "Views", "incident_key", "stream_key"]

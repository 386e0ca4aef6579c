"""The few numbers that scoring keeps for each stream beside the detector's own state."""

import numpy as np

_COLUMNS = [
    # Where the detector keeps the stream. These three are set anew when a checkpoint is loaded.
    ("layout", "<i4", -1),  # -1: the slot is free
    ("row", "<i8", 0),
    ("changed", "?", False),  # since the last checkpoint
    # Its latest message.
    ("partition", "<i4", 0),
    ("offset", "<i8", 0),
    # Cadence; see silence.py.
    ("last_time", "<f8", np.nan),
    ("held_time", "<f8", np.nan),
    ("late_run", "<i4", 0),
    ("gaps", "<i8", 0),
    ("usual_gap", "<f8", 0.0),
    ("on_time", "<f8", 0.0),
    ("longest_pause", "<f8", 0.0),
    ("habitual_pause", "<f8", 0.0),
    ("sending_for", "<f8", 0.0),
    ("heard_at", "<f8", 0.0),
    ("time_when_heard", "<f8", np.nan),
    ("in_step", "?", False),
    ("may_stop", "?", False),
    ("silence_since", "<f8", np.nan),
    # Standing in the fleet; see fleet.py.
    ("placed", "<i8", 0),
    ("recent_novel", "<i8", 0),
    ("recent_bad", "<i8", 0),
    ("admitted", "?", False),
    ("unlike_since", "<f8", np.nan),
    ("known_since", "<f8", np.nan),
    ("last_known", "<f8", -np.inf),
    # Scans and floods; see derived/surges.py.
    ("surge_since", "<f8", np.nan),
    ("surge_seen", "<f8", 0.0),
    ("may_surge", "?", False),
    # Sampling; see history.py.
    ("seed", "<i8", 0),
    ("normal_count", "<i8", 0),
    ("marked_count", "<i8", 0),
]
STATUS = np.dtype([(name, kind) for name, kind, _ in _COLUMNS], align=True)
FRESH = np.zeros(1, STATUS)  # zeros, so that the padding is saved the same every time
for _name, _, _value in _COLUMNS:
    FRESH[_name] = _value

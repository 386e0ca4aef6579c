"""The mathematics of driftline, with no I/O."""

"""The scoring core: batches go in; assignments, events and changed state come out. No I/O."""

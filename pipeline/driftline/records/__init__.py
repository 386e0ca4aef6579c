"""From messages and files to batches of records. Nothing here remembers anything."""

"""From named values to batches, under the settings."""

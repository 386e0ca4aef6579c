"""From messages to named values: columns for plain records, and points for those of a known format."""

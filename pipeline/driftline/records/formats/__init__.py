"""What known producers send. Each has a TOML file here, and code only if it has an encoding of its own."""

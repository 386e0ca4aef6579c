"""A local Kafka broker and a demo, for trying driftline out."""

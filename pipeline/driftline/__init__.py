"""Anomaly detection for telemetry that already flows through Kafka."""

"""Reads what OpenTelemetry's SDKs and Collector write: OTLP, and console output."""

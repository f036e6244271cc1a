"""OTLP/HTTP, as OpenTelemetry's SDKs speak it: requests, their spans as samples, and replies."""

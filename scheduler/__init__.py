"""Builds, jobs, attempts and leases. docs/architecture.md follows a job through its files."""

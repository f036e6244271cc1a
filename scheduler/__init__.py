"""Builds, jobs, attempts and leases. CONTRIBUTING.md follows a job through its files."""

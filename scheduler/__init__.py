"""Builds, jobs, attempts and leases."""

"""Builds, jobs, attempts and leases.

A job goes through `intake`, `admitting`, `leases`, `claims`, `results` and `endings`, in that
order. `outbox.causes` hears of its comparison through a signal, and `sweeping` takes up whatever
was cut off on the way.
"""

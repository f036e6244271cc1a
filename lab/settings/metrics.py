"""Who may read `/metrics`, and how many names it gives."""

import os

from lab.server import environment

METRICS_TOKEN = os.environ.get("PACEGATE_METRICS_TOKEN", "").strip()
"""`PACEGATE_METRICS_TOKEN`: Turns `/metrics` on. Prometheus sends it as a bearer token."""
METRICS_CAPS = {
    "projects": 100,
    "pools": 100,
    "hosts": 500,
    "phones": 2000,
    "series": environment.positive_integer("PACEGATE_METRICS_SERIES", 2000),
}
"""`PACEGATE_METRICS_SERIES`: The most series that `/metrics` gives. Those measured longest ago are
left out.
"""

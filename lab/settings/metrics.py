"""Who may read `/metrics`, and how many names it gives."""

import os

from lab import environment

METRICS_TOKEN = os.environ.get("PACEGATE_METRICS_TOKEN", "").strip()
METRICS_CAPS = {
    "projects": 100,
    "pools": 100,
    "hosts": 500,
    "phones": 2000,
    "series": environment.positive_integer("PACEGATE_METRICS_SERIES", 2000),
}

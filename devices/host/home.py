"""Where Pacegate keeps its files on this machine."""

import os
from pathlib import Path

import platformdirs


def pacegate_home() -> Path:
    configured = os.environ.get("PACEGATE_HOME")
    if configured:
        return Path(configured).expanduser().absolute()
    return platformdirs.user_data_path("pacegate", appauthor=False)

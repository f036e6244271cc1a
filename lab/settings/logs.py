"""What the server logs.

`PACEGATE_LOG_LEVEL`: `debug`, `info`, `warning` or `error`. The server and the worker use `info` by
default, and other commands log no events unless it is set. At `info` the events are `queued`,
`leased`, `measured`, `cancelled`, `ended`, and changes to the fleet such as `drained` and
`returned`. At `warning` they are `faulted`, `expired`, `quarantined`, `suspected`, `stuck`,
`missing`, `host_silent`, `delivery_delayed` and `delivery_failed`.

`PACEGATE_LOG_FORMAT`: `plain`, the default, or `json`, which writes each record as one object with
`time`, `level`, `logger`, `message` and the event's fields.
"""

import os

from lab.server import environment
from lab.server.log_format import chosen_format

_OURS = environment.log_level()
# The libraries warn of every 404, and inform of every task.
_THEIRS = "INFO" if _OURS == "DEBUG" else "ERROR"
_LEVELS = dict.fromkeys(("lab", "web", "scheduler", "devices", "analysis"), _OURS)
_LEVELS |= dict.fromkeys(("django", "waitress", "celery"), _THEIRS)
# `serve` and `worker` set a level. Other commands, and the demo, say things in their own words.
_LEVELS["events"] = _OURS if os.environ.get("PACEGATE_LOG_LEVEL", "").strip() else "ERROR"

LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"lines": {"()": chosen_format()}},
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "lines"}},
    "loggers": {
        name: {"handlers": ["stderr"], "level": level, "propagate": False}
        for name, level in _LEVELS.items()
    },
}

"""What the server logs."""

from lab import environment

_OURS = environment.log_level()
# The libraries warn of every 404, and inform of every task.
_THEIRS = "INFO" if _OURS == "DEBUG" else "ERROR"
_LEVELS = dict.fromkeys(("lab", "web", "scheduler", "devices", "analysis"), _OURS)
_LEVELS |= dict.fromkeys(("django", "waitress", "celery"), _THEIRS)

LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"plain": {"format": "%(asctime)s %(levelname)s %(name)s: %(message)s"}},
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "plain"}},
    "loggers": {
        name: {"handlers": ["stderr"], "level": level, "propagate": False}
        for name, level in _LEVELS.items()
    },
}

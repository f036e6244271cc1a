"""The agent's log lines, each of which names its phone and, if there is one, its job."""

import logging

logger = logging.getLogger(__package__)


def log(level: int, serial: str, job: str | None, message: str, *, exc_info: bool = False) -> None:
    about = f"job={job} device={serial}" if job else f"device={serial}"
    # What a phone or an app printed must not pass for a line of its own.
    line = " ".join(f"{about} {message}".split())
    logger.log(level, "%s", line, extra={"job": job, "device": serial}, exc_info=exc_info)

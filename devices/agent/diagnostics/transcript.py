"""What was said to a phone and what it answered, as a file for a bug report or a replay."""

import platform
import re
from collections.abc import Iterable, Sequence
from importlib.metadata import version
from pathlib import Path

from analysis.errors import BadInput
from analysis.values import Value, Versioned
from devices.android.adb import Exchange
from devices.android.phone import READ_SERIAL_NUMBER
from devices.protocol.messages import Check

_REMOVED = "REMOVED"
_PROBE_APP = r"com\.github\.uiautomator"
# These print whatever other apps wrote or show, so only the lines that match are kept.
_KEPT_LINES = {
    "logcat": rf"^-+ beginning of|{_PROBE_APP}",
    "dumpsys dropbox": r"^(Drop box contents|Searching for|=+$|\(No entries|Process: )",
    "screencap": r"^screencap:",
}
_PRIVATE = (
    r"(?<=User \").*(?=\" \(id=)",  # dumpsys trust
    r"(?<=UserInfo\{\d:)[^:]*|(?<=UserInfo\{\d\d:)[^:]*|(?<=UserInfo\{\d\d\d:)[^:]*",
    r"(?<=Account \{name=)[^,]*",
    r"(?<=ident=\[).*(?=\])",  # dumpsys netstats: the Wi-Fi's name, and the SIM's subscriber
    r"[\w.+-]+@[A-Za-z][\w-]*(?:\.[\w-]+)+",
    r"\b(?:[0-9A-Fa-f]{2}:){5}[0-9A-Fa-f]{2}\b",
)
# Vendors add such lines to dumpsys battery. Samsung's QR data is the battery's serial number.
_LABELLED_NUMBER = r"(?i)(\b\w*(?:serial\w*|imei\d?|qr_?data|_sn|\bsn)\b[^:=\n]{0,20}[:=] *)\S.*"


class RecordedExchange(Value):
    """A command with its output, which is split into lines for people to read."""

    request: str
    exit_code: int | None = None
    stdout: tuple[str, ...] = ()
    stderr: tuple[str, ...] = ()
    failure: str = ""


class ConformanceTranscript(Versioned):
    called = "transcript"

    pacegate: str
    host: str
    checks: tuple[Check, ...]
    exchanges: tuple[RecordedExchange, ...]


def write_transcript(
    path: Path, serial: str, exchanges: Sequence[Exchange], checks: Iterable[Check]
) -> None:
    """Writes the transcript without serials, accounts, network names or other apps' logs."""
    numbers = (it.output.text.strip() for it in exchanges if it.output and _reads_serial(it))
    serials = list(filter(None, [serial, *numbers]))
    transcript = ConformanceTranscript(
        pacegate=version("pacegate"),
        host=f"Python {platform.python_version()}, {platform.platform()}",
        checks=tuple(
            check.model_copy(
                update={
                    "finding": redact(check.finding, serials),
                    "fix": redact(check.fix, serials),
                }
            )
            for check in checks
        ),
        exchanges=tuple(_recorded(exchange, serials) for exchange in exchanges),
    )
    text = transcript.model_dump_json(indent=1)
    try:
        path.write_text(text + "\n", encoding="utf-8")
    except OSError as error:
        raise BadInput(
            f"{path} cannot be written: {error.strerror}. Name another with --transcript."
        ) from None


def redact(text: str, serials: Iterable[str]) -> str:
    for serial in sorted(serials, key=len, reverse=True):
        text = re.sub(rf"(?<![A-Za-z0-9]){re.escape(serial)}(?![A-Za-z0-9])", "SERIAL", text)
    text = re.sub("|".join(_PRIVATE), _REMOVED, text)
    text = re.sub(rf"{re.escape(str(Path.home()))}(?=/\S)", "~", text)
    return re.sub(_LABELLED_NUMBER, rf"\1{_REMOVED}", text)


def _reads_serial(exchange: Exchange) -> bool:
    return exchange.request.endswith(READ_SERIAL_NUMBER)


def _recorded(exchange: Exchange, serials: Sequence[str]) -> RecordedExchange:
    request, output = exchange.request, exchange.output
    if output is None:
        return RecordedExchange(request=request, failure=redact(exchange.failure, serials))
    lines = output.raw.decode(errors="replace").split("\n")
    for command, pattern in _KEPT_LINES.items():
        if command in request:
            kept = [line for line in lines if not line or re.search(pattern, line)]
            if removed := len(lines) - len(kept):
                lines = [f"[lines removed: {removed}]", *kept]
    return RecordedExchange(
        request=request,
        exit_code=output.exit_code,
        stdout=tuple(redact("\n".join(lines), serials).split("\n")),
        stderr=tuple(redact(output.errors, serials).splitlines()),
    )

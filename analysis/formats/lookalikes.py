"""Names the files that people mistake for ones Pacegate reads, and says what to give instead."""

import re

_SNIFFED_CHARS = 100_000
_USE_RAW = "Give the output of `adb shell am instrument -w -r`."
_TEST_OUTPUTS = (
    (
        # Each status is a bundle of length-prefixed keys, so the names show among control bytes.
        r"\n\x05class\x12|\n\x08numtests\x18|\n\x08shortMsg\x12|\n\x06stream\x12",
        "the binary protobuf output of `am instrument -m`, not -r text. Run it with -r, not -m.",
    ),
    (r"<testsuites?[\s>]", f"a JUnit XML report, not the runner's own output. {_USE_RAW}"),
    (
        r"^(> Task :|BUILD (SUCCESSFUL|FAILED)|Starting \d+ tests on )",
        f"Gradle's console output, not the runner's own. {_USE_RAW}",
    ),
    (
        r"^(OK \(\d+ tests?\)|FAILURES!!!|Tests run: \d+, +Failures: |Test results for \w+=)",
        "the output of `am instrument` without -r, which names no results. Run it with -w -r.",
    ),
)
_OTHERS = (
    (r"\A\s*<(!(?i:doctype html)|html)", "an HTML page. If it was downloaded, check the address."),
    (r"\Aversion https://git-lfs", "a Git LFS pointer. Run `git lfs pull` to fetch the file."),
    (
        r'\A\s*\{[\s\S]*"meaningless":',
        "Reassure's comparison. Give its baseline.perf and current.perf instead.",
    ),
    (
        r"' : [0-9a-f]{32} [0-9a-f]{16} [A-Z]+ \[tracer: ",
        "the output of OpenTelemetry's LoggingSpanExporter, which has no times or parents. Use "
        "OtlpJsonLoggingSpanExporter (OTEL_TRACES_EXPORTER=logging-otlp).",
    ),
    (
        r"^(Activity\.TraceId: |ScopeSpans #\d)",
        "the text of OpenTelemetry's .NET console exporter or the Collector's debug exporter. "
        "Save OTLP instead, with the Collector's file exporter.",
    ),
    (r"\A-{9} beginning of ", "a logcat log. Give the file that the benchmark wrote."),
)


def describe_test_output(text: str) -> str | None:
    """Completes "It is …" for the output of a test run that is not `-r` text."""
    return _first_match(_TEST_OUTPUTS, text)


def describe_lookalike(data: bytes) -> str | None:
    """Completes "It is …" for any known file that cannot be read."""
    # Latin-1 keeps every byte, and without its zeros UTF-16 reads as ASCII does.
    head = data[:_SNIFFED_CHARS].replace(b"\x00", b"").lstrip(b"\xef\xbb\xbf\xff\xfe")
    return _first_match(_TEST_OUTPUTS + _OTHERS, head.decode("latin-1"))


def _first_match(descriptions: tuple[tuple[str, str], ...], text: str) -> str | None:
    head = text[:_SNIFFED_CHARS]
    return next((it for pattern, it in descriptions if re.search(pattern, head, re.M)), None)

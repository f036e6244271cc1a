"""How much input Pacegate takes. Each limit is set well above real use."""

MIB = 1024 * 1024

MAX_TEXT_BYTES = 256 * MIB
"""A file of samples, telemetry, traces or mocks, both as stored and once unpacked."""

MAX_LINES = 1_000_000
"""Of a CSV or JSON Lines file."""

MAX_JSON_VALUES = 10_000_000
"""In one document, since a parsed value takes many times the memory of its text."""

MAX_FILES_PER_SIDE = 2_000
MAX_METRICS_PER_FILE = 20_000
"""Distinct combinations of scenario, metric and round."""

MAX_NAME_CHARS = 500
"""A scenario, a metric or a unit in a file of samples."""

MAX_REASON_CHARS = 1_000
"""The reason for an acceptance or an override, or a note on an alert."""

MAX_SAMPLE_MAGNITUDE = 1e30
"""Keeps sums and squares of samples finite."""

MAX_SPANS_PER_FILE = 2_000_000

MAX_CALL_NESTING = 64
"""Arrays and objects within each other, in a recorded input, output or request body."""

MAX_BLAME_VALUES = 2_000_000
"""Call paths times iterations, on one side."""

MAX_BLAME_NAMES = 5_000_000
"""In all call paths together, since each is listed from the root down."""

MAX_MAPPING_CHARS = 2048 * MIB
MAX_MAPPING_CLASS_CHARS = 64 * MIB
"""An R8 mapping.txt, which is read in pieces, and the lines of one class in it."""

MAX_EVIDENCE_BYTES = 4096 * MIB
"""All that is read of one attempt's evidence, once unpacked."""

MAX_EVIDENCE_BLOCKS = 20_000
MAX_BLOCK_ITERATIONS = 100
MAX_SPANS_PER_SCENARIO = 3_000_000
"""On one side, in all its blocks."""

MAX_BACKEND_FILES = 50
"""Of traces, for one job."""

MAX_REQUEST_BYTES = 8192 * MIB
"""All the files of one request together."""

MAX_STRANGER_REQUEST_BYTES = MIB // 2
"""Without a valid token. So small a body stays in memory."""

MAX_TOKEN_REQUESTS_PER_MINUTE = 12_000
MAX_ADDRESS_REQUESTS_PER_MINUTE = 6_000
"""In each server process. An address is charged for the requests that have no valid token."""

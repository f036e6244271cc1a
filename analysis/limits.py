"""How much input Pacegate takes. Each limit is set well above real use: see docs/limits.md."""

MIB = 1024 * 1024

MAX_TEXT_BYTES = 256 * MIB
"""A file of samples, telemetry, traces or mocks, both as stored and once unpacked."""

MAX_LINES = 1_000_000
"""Of a CSV or JSON Lines file."""

MAX_JSON_VALUES = 10_000_000
"""In one document, since a parsed value takes many times the memory of its text."""

MAX_JSON_LINES_VALUES = 20_000_000
"""In all the lines of a file together."""

MAX_CSV_CELLS = 20_000_000

MAX_TOML_CHARS = 8 * MIB
MAX_TOML_KEY_PARTS = 64

MAX_ZIP_DIRECTORY_BYTES = 32 * MIB
"""A zip's list of its files, which takes ten times its size in memory."""

MAX_BUILD_BYTES = 8192 * MIB
"""An APK once unpacked, or all the splits of a build together."""

MAX_SPLITS = 1_000
MAX_MANIFEST_BYTES = 16 * MIB
MAX_SIGNATURE_BYTES = 16 * MIB

MAX_MOCK_BYTES = MAX_TEXT_BYTES // 2
"""All of a job's mocks. In base64 they grow by a third, and must still be readable as one file."""

MAX_MOCK_FILES = 50_000
MAX_MOCK_DELAY_MS = 600_000
MAX_MOCK_PATTERN_CHARS = 20_000
MAX_REWRITE_PATTERN_CHARS = 500

MAX_MATCH_S = 2
"""A user's regular expression on one text. The mock server, which imports nothing, repeats it."""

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

MAX_PERFETTO_PACKETS = 10_000_000
MAX_PERFETTO_PACKET_BYTES = 16 * MIB
MAX_PERFETTO_MARKERS = 6_000_000
"""Of atrace: the begins and ends of spans, and counters."""

MAX_CALL_NESTING = 64
"""Arrays and objects within each other, in a recorded input, output or request body."""

MAX_BLAME_VALUES = 2_000_000
"""Call paths times iterations, on one side."""

MAX_BLAME_NAMES = 5_000_000
"""In all call paths together, since each is listed from the root down."""

MAX_MAPPING_CLASSES = 1_000_000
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

MAX_REQUEST_FILES = 500
"""An import may bring a file for each run of each benchmark."""

MAX_STRANGER_REQUEST_BYTES = MIB // 2
"""Without a valid token. So small a body stays in memory."""

MAX_TOKEN_REQUESTS_PER_MINUTE = 12_000
MAX_ADDRESS_REQUESTS_PER_MINUTE = 6_000
"""In each server process. An address is charged for the requests that have no valid token."""

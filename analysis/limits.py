"""How much input Pacegate takes. Each limit is set well above real use.

Input past a limit is refused with a message that names the limit: a command exits with 2, and the
API answers 400 unless the limit says otherwise. JSON and TOML may nest as deeply as Python's stack
allows. When a job's evidence is past a limit, the job keeps its verdict, and its explanation says
what was left out.
"""

MIB = 1024 * 1024

MAX_TEXT_BYTES = 256 * MIB
"""A file of samples, telemetry, traces or mocks, both as stored and once unpacked. Also all the
files of a zip that are packed with bzip2 or LZMA.
"""

MAX_LINES = 1_000_000
"""Lines of a CSV or JSON Lines file."""

MAX_JSON_VALUES = 10_000_000
"""Values in a JSON document. A parsed value takes many times the memory of its text."""

MAX_JSON_LINES_VALUES = 20_000_000
"""Values in all the lines of a JSON Lines file together."""

MAX_CSV_CELLS = 20_000_000
"""Cells in a CSV file."""

MAX_TOML_CHARS = 8 * MIB
"""A suite, or a contract in TOML."""
MAX_TOML_KEY_PARTS = 64
"""Parts of a TOML key, such as `a.b.c`."""

MAX_ZIP_DIRECTORY_BYTES = 32 * MIB
"""A zip's list of its files, which takes ten times its size in memory."""

MAX_BUILD_BYTES = 8192 * MIB
"""An APK once unpacked, or all the splits of a build together."""

MAX_SPLITS = 1_000
"""Split APKs in a build."""
MAX_MANIFEST_BYTES = 16 * MIB
"""An APK's manifest."""
MAX_SIGNATURE_BYTES = 16 * MIB
"""An APK's signature."""

MAX_MOCK_BYTES = MAX_TEXT_BYTES // 2
"""All of a job's mocks. In base64 they grow by a third, and must still be readable as one file."""

MAX_MOCK_FILES = 50_000
"""Files in a zip of mocks."""
MAX_MOCK_DELAY_MS = 600_000
"""The delay of a mock's response."""
MAX_MOCK_PATTERN_CHARS = 20_000
"""Characters in a mock's regular expression."""
MAX_REWRITE_PATTERN_CHARS = 500
"""Characters in a suite's `traces.rewrite` pattern."""

MAX_FLOW_CHARS = MIB
"""A Maestro flow with its sub-flows."""
MAX_SUITE_FLOW_CHARS = 8 * MIB
"""The flows of all a suite's scenarios together."""
MAX_JOURNEYS = 200
"""Scenarios with a journey in a suite."""
MAX_FLOW_FILES = 200
"""Files of a flow and its sub-flows."""
MAX_FLOW_VALUES = 50_000
"""YAML values in a flow, with its sub-flows and aliases in place."""
MAX_FLOW_NESTING = 64
"""Lists and tables within each other, in a file of a flow."""
MAX_FLOW_DEPTH = 20
"""`runFlow`, `repeat` and `retry` within each other."""
MAX_FLOW_SCRIPT_TOKENS = 250
"""Words and signs in one `${…}` of a flow."""
MAX_FLOW_SCRIPT_FILE_TOKENS = 2_000
"""Words and signs in a file that a flow's `runScript` names."""
MAX_FLOW_TEXT_CHARS = 100_000
"""A text that a flow's scripts make. A longer one fails its step."""
MAX_FLOW_REPEATS = 2_000
"""Taps or characters in one step of a flow."""
MAX_FLOW_STEPS_RUN = 10_000
"""Steps in one run of a flow, counting each repeat. One more fails the flow."""

MAX_MATCH_S = 2
"""A user's regular expression on one text. The mock server, which imports nothing, repeats it."""

MAX_FILES_PER_SIDE = 2_000
"""Files on one side of a comparison."""
MAX_METRICS_PER_FILE = 20_000
"""Combinations of scenario, metric and round on one side."""

MAX_NAME_CHARS = 500
"""Characters in the name of a scenario, a metric or a unit, in a file of samples."""

MAX_REASON_CHARS = 1_000
"""The reason for an acceptance or an override, or a note on an alert."""

MAX_SAMPLE_MAGNITUDE = 1e30
"""The size of a sample. It keeps sums and squares finite."""

MAX_FIELD_VALUE = 1e12
"""A sample from the field, in ms or bytes. It bounds the buckets of a sketch."""

MAX_FIELD_REQUEST_BYTES = 4 * MIB
"""An OTLP request from the field, both as sent and once unpacked. More gets 413."""
MAX_FIELD_REQUEST_SPANS = 10_000
"""Spans in such a request. More get 413."""
MAX_FIELD_ATTRIBUTES = 128
"""Attributes or events of a span or resource from the field. A span with more is left out."""
MAX_FIELD_SPAN_S = 3_600
"""A span from the field. A longer one is left out."""
MAX_FIELD_NAME_CHARS = 100
"""A scenario, version, flag, model or OS that is stored. A sample with a longer one is left out."""
MAX_FIELD_FLAGS = 16
"""Flags that are on in a stored sample. One with more is left out."""

MAX_NEW_FIELD_SCENARIOS = 200
"""New scenarios from one field key in a day. Those that the lab measures are not counted."""
MAX_NEW_FIELD_VERSIONS = 100
"""New versions from one field key in a day. Those of stored builds are not counted."""
MAX_NEW_FIELD_FLAGS = 50
"""New flags from one field key in a day. Those that the lab has tried are not counted."""
MAX_NEW_FIELD_PHONES = 5_000
"""New pairs of model and OS from one field key in a day."""
MAX_IMPORTED_FIELD_NAMES = 2_000
"""Scenarios, versions or flags in one imported file of field samples."""
MAX_FIELD_SERIES_COMPARED = 200
"""Metrics of one rollout that the server compares: the lab's scenarios, and then the busiest."""

MAX_SPANS_PER_FILE = 2_000_000
"""Spans in a file, or in all of a job's backend traces. They may nest to any depth."""

MAX_OTLP_PROTOBUF_BYTES = 32 * MIB
"""A file of traces as OTLP protobuf."""
MAX_PERFETTO_PACKETS = 10_000_000
"""Packets in a Perfetto trace."""
MAX_PERFETTO_PACKET_BYTES = 16 * MIB
"""One packet of a Perfetto trace."""
MAX_PERFETTO_MARKERS = 6_000_000
"""atrace markers in a Perfetto trace: the begins and ends of spans, and counters."""
MAX_PERFETTO_SCHED_EVENTS = 30_000_000
"""Context switches and wake-ups in a Perfetto trace's `compact_sched`."""

MAX_PROFILE_RECORDS = 3_000_000
"""Samples and other records in a simpleperf profile."""
MAX_PROFILE_VALUES = 20_000_000
"""Distinct call stacks times profiles, in both sides of a blame."""

MAX_CALL_NESTING = 64
"""Arrays and objects within each other, in a recorded input, output or request body."""

MAX_BLAME_VALUES = 2_000_000
"""Call paths times iterations, on one side of a blame."""

MAX_BLAME_NAMES = 5_000_000
"""Names in all those call paths together, since each is listed from the root down."""

MAX_MAPPING_CLASSES = 1_000_000
"""Classes in an R8 mapping."""
MAX_MAPPING_CHARS = 2048 * MIB
"""An R8 mapping once unpacked."""
MAX_MAPPING_CLASS_CHARS = 64 * MIB
"""The lines of one class in an R8 mapping."""

MAX_EVIDENCE_BYTES = 4096 * MIB
"""All that is read of one attempt's evidence, once unpacked."""

MAX_EVIDENCE_BLOCKS = 20_000
"""Blocks in an attempt's evidence."""
MAX_BLOCK_ITERATIONS = 100
"""Iterations in one block of the evidence."""
MAX_SPANS_PER_SCENARIO = 3_000_000
"""Spans of one scenario on one side, in all its blocks."""

MAX_BACKEND_FILES = 50
"""Files of backend traces for one job."""

MAX_REQUEST_BYTES = 8192 * MIB
"""All the files of one request together. A larger one gets 413 before its body is read."""

MAX_REQUEST_FILES = 500
"""Files in one request. An import may bring one for each run of each benchmark."""

MAX_STRANGER_REQUEST_BYTES = MIB // 2
"""A request without a valid token, which stays in memory. More gets 401, or 413 from a page."""

MAX_TOKEN_REQUESTS_PER_MINUTE = 12_000
"""Requests with one token, in each server process. More get 429 with `Retry-After`."""
MAX_ADDRESS_REQUESTS_PER_MINUTE = 6_000
"""Requests from one address without a valid token, pages included, counted in the same way."""

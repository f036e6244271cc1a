"""How much the field may send, and how long it stays."""

from lab.server import environment

FIELD_SPANS_PER_MINUTE = environment.positive_integer("PACEGATE_FIELD_SPANS_PER_MINUTE", 600_000)
"""`PACEGATE_FIELD_SPANS_PER_MINUTE`: The spans that each server process takes with one field key.
One address may send two thirds of them. More get 429 with `Retry-After`.
"""
FIELD_MB_PER_DAY = environment.positive_integer("PACEGATE_FIELD_MB_PER_DAY", 64)
"""`PACEGATE_FIELD_MB_PER_DAY`: How much one field key may add to the database in a UTC day. The
second half is kept for scenarios that the lab measures, in versions that it has a build of.
"""
KEEP_FIELD_DAYS = environment.whole_number("PACEGATE_KEEP_FIELD_DAYS", 90)
"""`PACEGATE_KEEP_FIELD_DAYS`: How long field samples stay, after the end of their week. 0 keeps
them for ever.
"""

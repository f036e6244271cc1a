"""Leases, time-outs and background work on the phones."""

from lab import environment

LEASE_S = environment.positive_integer("PACEGATE_LEASE_S", 60)
QUEUE_TIMEOUT_S = environment.positive_integer("PACEGATE_QUEUE_TIMEOUT_S", 7200)
RUN_TIMEOUT_S = environment.positive_integer("PACEGATE_RUN_TIMEOUT_S", 6 * 3600)
AGEING_S = environment.positive_integer("PACEGATE_AGEING_S", 1800)
MAX_ATTEMPTS = environment.positive_integer("PACEGATE_MAX_ATTEMPTS", 3)
AA_EVERY_S = environment.whole_number("PACEGATE_AA_EVERY_S", 6 * 3600)
AUTO_BISECTIONS = environment.whole_number("PACEGATE_AUTO_BISECTIONS", 3)

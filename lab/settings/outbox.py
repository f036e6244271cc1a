"""What the outbox needs from the layer above it."""

OUTBOX_LINK_MAKER = "web.addresses.link_to"

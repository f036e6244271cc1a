"""What the outbox needs from the layer above it."""

OUTBOX_LINK_MAKER = "web.http.links.link_to"

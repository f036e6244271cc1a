"""The outbox: tells forges, chat and webhooks what happened, and retries until they know."""

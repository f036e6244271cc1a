"""Pure decisions: what to measure next, and what the samples say."""

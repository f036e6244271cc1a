"""What comparisons add up to over time: series, gates, alerts and their triage."""

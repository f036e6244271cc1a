"""Stores latency from users' phones, and looks at each rollout for what it made worse."""

"""Each phone's health: the evidence, quarantine and return, and what admins decide."""

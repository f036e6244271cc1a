"""The server's record of hosts and phones: their pools, labels, vitals and events."""

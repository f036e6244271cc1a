"""Gives waiting attempts to phones: the queue, claims, leases, shards and time-outs."""
